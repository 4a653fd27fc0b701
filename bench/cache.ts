import { Fleet } from './cache/fleet.js'
import { type Synced, measureRelist, measureSync, measureUpdates } from './cache/measure.js'
import { startStorageCluster } from './cache/storage.js'
import { type Sides, type Subject, prepareSubjects } from './cache/subject.js'
import type { Bench, Row, Scenario, Target, Unit } from './harness/types.js'
import { counted } from './harness/work.js'

const PEER_NAMES = { go: 'controller-runtime', clientNode: 'client-node' }

function mapSides<T, U>({ ours, go, clientNode }: Sides<T>, change: (side: T) => U): Sides<U> {
  return { ours: change(ours), go: change(go), clientNode: change(clientNode) }
}

/** A row for each peer. */
function rows(title: string, unit: Unit, samples: Sides<number[]>, targets: Partial<Sides<Target>> = {}): Row[] {
  return (['go', 'clientNode'] as const).map((peer) => ({
    title,
    unit,
    ours: samples.ours,
    peer: { name: PEER_NAMES[peer], samples: samples[peer] },
    target: targets[peer],
  }))
}

async function compare(bench: Bench, podsPerWorkload: number): Promise<Row[]> {
  const [pods, updates] = [bench.size(10_000), bench.size(5000)]
  const subjects = await prepareSubjects(bench)
  const each = <T>(measure: (subject: Subject) => Promise<T>): Promise<Sides<T[]>> =>
    bench.interleave(mapSides(subjects, (subject) => subject && (() => measure(subject))))
  await using cluster = await startStorageCluster()
  const fleet = new Fleet(cluster, podsPerWorkload)
  await fleet.growTo(pods)
  bench.log(`stored ${pods} pods of ${await fleet.podBytes()} bytes, ${podsPerWorkload} to a workload`)

  const peaks = await each((subject) => measureRelist(subject, cluster, fleet))
  bench.log('measured relists')
  const synced = await each((subject) => measureSync(subject, cluster, fleet))
  const pick = (value: (result: Synced) => number): Sides<number[]> => mapSides(synced, (side) => side.map(value))
  const programs = Object.values(synced).flatMap((side) => side.map(({ program }) => program))
  const alike = podsPerWorkload > 1
  const updateCpu = alike ? await measureUpdates(programs, fleet, updates) : undefined
  await Promise.all(programs.map((program) => program.stop()))

  const what = `${counted(pods)} ${alike ? 'pods' : 'all-different pods'}`
  const [heaps, syncCpu] = [pick(({ heap }) => heap), pick(({ cpu }) => cpu)]
  const cpuTarget = alike ? { clientNode: { atMost: 0.6 } } : {}
  const updateSamples = pick(({ program }) => updateCpu?.get(program) ?? NaN)
  return [
    ...rows(`Heap, ${what}`, 'MiB', heaps, alike ? { go: { atMost: 0.4 } } : {}),
    ...rows(`Peak RSS through a relist, ${what}`, 'MiB', peaks, alike ? { go: { atMost: 0.85 } } : {}),
    ...rows(`CPU to sync ${what}`, 'CPU-s', syncCpu, cpuTarget),
    ...(updateCpu ? rows(`CPU for ${counted(updates)} updates`, 'CPU-s', updateSamples, cpuTarget) : []),
  ]
}

export const scenario: Scenario = async (bench) => [...(await compare(bench, 20)), ...(await compare(bench, 1))]
