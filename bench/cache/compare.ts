import { Fleet } from './fleet.js'
import { type Synced, measureRelist, measureSync, measureUpdates } from './measure.js'
import { type StorageCluster, startStorageCluster } from './storage.js'
import { type Sides, type Subject, prepareSubjects } from './subject.js'
import { median } from '../harness/statistics.js'
import type { Bench, Row, Target, Unit } from '../harness/types.js'
import { counted } from '../harness/work.js'

const PEER_NAMES = { go: 'controller-runtime', clientNode: 'client-node' }

type Peer = keyof typeof PEER_NAMES
type Targets = Partial<Record<Peer, Target>>

function mapSides<T, U>({ ours, go, clientNode }: Sides<T>, change: (side: T) => U): Sides<U> {
  return { ours: change(ours), go: change(go), clientNode: change(clientNode) }
}

/** A row for each peer. */
function rows(
  title: string,
  unit: Unit,
  samples: Sides<number[]>,
  targets: Targets,
  peers: Peer[] = ['go', 'clientNode'],
): Row[] {
  return peers.map((peer) => ({
    title,
    unit,
    ours: samples.ours,
    peer: { name: PEER_NAMES[peer], samples: samples[peer] },
    target: targets[peer],
  }))
}

/** Ours alone, at the fleet's present size. */
async function measureOurs(bench: Bench, ours: Subject, cluster: StorageCluster, fleet: Fleet): Promise<Synced[]> {
  const results = await bench.interleave({ ours: () => measureSync(ours, cluster, fleet) })
  await Promise.all(results.ours.map(({ program }) => program.stop()))
  return results.ours
}

function growthRows(pods: number, small: Synced[], large: Synced[]): Row[] {
  const row = (what: string, value: (result: Synced) => number): Row => ({
    title: `${what} growth from ${counted(pods / 10)} to ${counted(pods)} pods`,
    unit: '×',
    ours: large.map((result) => value(result) / median(small.map(value))),
    target: { atMost: 10 },
  })
  return [row('Sync CPU', ({ cpu }) => cpu), row('Cache heap', ({ heap, heapBefore }) => heap - heapBefore)]
}

export async function compareCaches(bench: Bench, podsPerWorkload: number): Promise<Row[]> {
  const [pods, updates] = [10 * bench.size(1000), bench.size(5000)]
  const alike = podsPerWorkload > 1
  const subjects = await prepareSubjects(bench)
  const each = <T>(sides: Sides<Subject | undefined>, measure: (subject: Subject) => Promise<T>): Promise<Sides<T[]>> =>
    bench.interleave(mapSides(sides, (subject) => subject && (() => measure(subject))))
  await using cluster = await startStorageCluster()
  const fleet = new Fleet(cluster, podsPerWorkload)
  await fleet.growTo(pods / 10)
  const small = alike ? await measureOurs(bench, subjects.ours, cluster, fleet) : []
  await fleet.growTo(pods)
  bench.log(`stored ${pods} pods of ${await fleet.podBytes()} bytes, ${podsPerWorkload} to a workload`)

  const what = `${counted(pods)} ${alike ? 'pods' : 'all-different pods'}`
  const targets = (peer: Peer, atMost: number): Targets => (alike ? { [peer]: { atMost } } : {})
  const synced = await each(subjects, (subject) => measureSync(subject, cluster, fleet))
  const pick = (value: (result: Synced) => number): Sides<number[]> => mapSides(synced, (side) => side.map(value))
  const programs = Object.values(synced).flatMap((side) => side.map(({ program }) => program))
  bench.log(
    `synced: ${JSON.stringify(mapSides(synced, (side) => side.map(({ cpu, heap }) => [cpu, Math.round(heap)])))}`,
  )
  const updateCpu = alike ? await measureUpdates(programs, fleet, updates) : undefined
  await Promise.all(programs.map((program) => program.stop()))
  const peaks = await each({ ...subjects, clientNode: undefined }, (subject) => measureRelist(subject, cluster, fleet))

  const heaps = pick(({ heap }) => heap)
  const syncCpu = pick(({ cpu }) => cpu)
  const updateSamples = pick(({ program }) => updateCpu?.get(program) ?? NaN)
  return [
    ...rows(`Heap, ${what}`, 'MiB', heaps, targets('go', 0.4)),
    ...rows(`Peak RSS through a relist, ${what}`, 'MiB', peaks, targets('go', 0.85), ['go']),
    ...rows(`CPU to sync ${what}`, 'CPU-s', syncCpu, targets('clientNode', 0.6)),
    ...(alike ? rows(`CPU for ${counted(updates)} updates`, 'CPU-s', updateSamples, targets('go', 1)) : []),
    ...(alike ? growthRows(pods, small, synced.ours) : []),
  ]
}
