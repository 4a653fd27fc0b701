import type { Registry } from 'prom-client'
import { prometheus } from './libraries.cjs'

/** The few process metrics that dashboards expect. prom-client's full set starts monitors that cannot be stopped. */
export function addProcessMetrics(registry: Registry): Registry {
  const { Counter, Gauge } = prometheus()
  const registers = [registry]
  const gauge = (name: string, help: string, read: () => number): void => {
    const made: InstanceType<typeof Gauge> = new Gauge({ name, help, registers, collect: () => made.set(read()) })
  }
  gauge('process_resident_memory_bytes', 'Resident memory.', () => process.memoryUsage.rss())
  gauge('process_start_time_seconds', 'When the process started.', () => performance.timeOrigin / 1000)
  gauge('nodejs_heap_size_used_bytes', 'Heap in use.', () => process.memoryUsage().heapUsed)
  const collect = (): void => {
    const { user, system } = process.cpuUsage()
    cpu.reset()
    cpu.inc((user + system) / 1e6)
  }
  const cpu = new Counter({ name: 'process_cpu_seconds_total', help: 'User and system CPU time.', registers, collect })
  return registry
}
