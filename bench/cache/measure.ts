import assert from 'node:assert/strict'
import type { Program } from '../harness/program.js'
import type { Fleet } from './fleet.js'
import type { StorageCluster } from './storage.js'
import { type Subject, checkContents, heapMiB, sawUpdates, sync } from './subject.js'

export interface Synced {
  /** Still watching. */
  readonly program: Program
  readonly cpu: number
  readonly heapBefore: number
  readonly heap: number
}

const UPDATES_PER_SECOND = 250

export async function measureSync(subject: Subject, cluster: StorageCluster, fleet: Fleet): Promise<Synced> {
  const program = subject(cluster.kubeconfig)
  const heapBefore = await heapMiB(program)
  const cpu = await sync(program)
  const heap = await heapMiB(program)
  await checkContents(program, fleet)
  return { program, cpu, heapBefore, heap }
}

/** All programs watch the same updates at once. Resolves to the CPU time of each. */
export async function measureUpdates(programs: Program[], fleet: Fleet, count: number): Promise<Map<Program, number>> {
  await Promise.all(programs.map((program) => program.settled()))
  const updating = fleet.restart(count, UPDATES_PER_SECOND)
  const measure = async (program: Program): Promise<[Program, number]> => {
    const cpu = await program.cpuDuring(() => updating.then(() => sawUpdates(program, count)))
    assert.equal(await program.ask('updates'), count)
    await checkContents(program, fleet)
    return [program, cpu]
  }
  return new Map(await Promise.all(programs.map(measure)))
}

/** Resolves to the peak RSS of a program that syncs, has its watch expired, and lists again. */
export async function measureRelist(subject: Subject, cluster: StorageCluster, fleet: Fleet): Promise<number> {
  const proxy = await cluster.startProxy()
  try {
    const program = subject(proxy.kubeconfig)
    const lists = (): number =>
      proxy.requests.filter(({ resource, verb, query }) => resource && (verb === 'list' || query.sendInitialEvents))
        .length
    await sync(program)
    // A cache can report that it has synced before its watch is open, and only open watches are expired.
    await program.until('a watch', () => proxy.openWatches > 0 && proxy.requests.at(-1)?.code === 200)
    const listsBefore = lists()
    proxy.expire().undo()
    await program.until('a relist', () => lists() > listsBefore)
    // This change can reach the handler no sooner than the end of the list.
    await fleet.restart(1, UPDATES_PER_SECOND)
    await sawUpdates(program, 1)
    await program.settled()
    const peak = program.peakRssMiB()
    await checkContents(program, fleet)
    await program.stop()
    return peak
  } finally {
    await proxy.stop()
  }
}
