// One worker thread for library calls that cannot pause and may be long. It can be stopped; a call here could not.
import { once } from 'node:events'
import { createRequire } from 'node:module'
import { Worker } from 'node:worker_threads'
import { activeBudget, processCpuMs } from '../budget.js'
import { Failure } from '../errors.js'

export const loadLibrary = createRequire(import.meta.url)

// Given as text, so that it starts the same way from compiled files, from TypeScript and under a test runner.
const program = `
  const { parentPort } = process.getBuiltinModule('node:worker_threads')
  const load = process.getBuiltinModule('node:module').createRequire(process.execPath)
  parentPort.on('message', ({ library, task, input }) => {
    parentPort.postMessage((0, eval)('(' + task + ')')(load(library), input))
  })`

const heapMiB = 128
const idleMs = 10_000
const chargeEveryMs = 50

let idle: { worker: Worker; timer: NodeJS.Timeout } | undefined
let queue: Promise<unknown> = Promise.resolve()

function takeWorker(): Worker {
  const worker =
    idle?.worker ??
    new Worker(program, { eval: true, execArgv: [], resourceLimits: { maxOldGenerationSizeMb: heapMiB } })
  clearTimeout(idle?.timer)
  idle = undefined
  worker.ref()
  return worker
}

function keepWorker(worker: Worker): void {
  worker.unref()
  const timer = setTimeout(() => void takeWorker().terminate(), idleMs).unref()
  idle = { worker, timer }
}

/**
 * Runs `task(library, input)` off the main thread, on the active render's clock.
 * `task` is sent as its source text, so it may use nothing but its parameters and globals.
 */
export function offThread<Library, Input, Output>(
  library: string,
  task: (library: Library, input: Input) => Output,
  input: Input,
): Promise<Output> {
  const budget = activeBudget()
  const run = async (): Promise<Output> => {
    budget.signal?.throwIfAborted()
    const worker = takeWorker()
    const stop = new AbortController()
    let charged = { wall: performance.now(), cpu: processCpuMs() }
    const charge = (): void => {
      const { wall, cpu } = charged
      charged = { wall: performance.now(), cpu: processCpuMs() }
      budget.spendTime(Math.min(charged.wall - wall, charged.cpu - cpu))
    }
    const timer = setInterval(() => {
      try {
        charge()
      } catch (error) {
        stop.abort(error)
      }
    }, chargeEveryMs)
    try {
      worker.postMessage({ library: loadLibrary.resolve(library), task: task.toString(), input })
      const signal = AbortSignal.any(budget.signal ? [stop.signal, budget.signal] : [stop.signal])
      const [output] = (await once(worker, 'message', { signal })) as [Output]
      keepWorker(worker)
      return output
    } catch (error) {
      await worker.terminate()
      stop.signal.throwIfAborted()
      if ((error as { code?: string }).code !== 'ERR_WORKER_OUT_OF_MEMORY') throw error
      throw new Failure(`exceeded maximum memory for one call (${heapMiB} MiB)`, { limit: 'bytes' })
    } finally {
      clearInterval(timer)
      charge()
    }
  }
  const result = queue.then(run)
  queue = result.catch(() => undefined)
  return result
}
