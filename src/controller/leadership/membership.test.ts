// The real protocol, on a simulated Lease and simulated time.
import { describe, expect, test } from 'vitest'
import { ApiError, ConnectionError } from '../../core/errors.js'
import { createLogger } from '../../support/logger.js'
import { createManualClock } from '../../testing/manual-clock.js'
import type { Layout } from './assignment.js'
import { Election } from './election.js'
import { type Lease, type ShardedWork, leaseSettings } from './lease.js'
import { Membership } from './membership.js'

const STOP = { reason: 'stopping', drainMs: 25_000, graceMs: 2000 }
const SIXTEEN: Layout = { shards: 16, by: 'key' }
const logger = createLogger('silent')

function simulate(seed: number) {
  const random = () => (seed = (Math.imul(seed, 1_103_515_245) + 12_345) >>> 0) / 2 ** 32
  const time = createManualClock({ now: 0 })
  const replicas = new Set<Replica>()
  const world = {
    random,
    time,
    replicas,
    add,
    overlaps: [] as string[],
    moves: 0,
    requests: 0,
    lease: undefined as Lease | undefined,
  }
  let [version, count] = [0, 0]

  function store(lease: Lease): Lease {
    const { resourceVersion } = lease.metadata
    const uid = lease.metadata.uid || `uid-${version}`
    if (resourceVersion !== world.lease?.metadata.resourceVersion)
      throw new ApiError({ code: world.lease ? 409 : 404, message: '' })
    const stored = (world.lease = { ...lease, metadata: { ...lease.metadata, uid, resourceVersion: `${++version}` } })
    for (const replica of replicas) replica.hear(stored)
    return stored
  }

  class Replica {
    readonly name = `r${++count}`
    /** Its shards, with those whose runs have yet to end. */
    readonly busy = new Set<number>()
    readonly leadership: Election | Membership
    cutOff = false
    losesReplies = false
    /** While it is frozen, what it has yet to do. */
    backlog: (() => void)[] | undefined
    private listener: ((lease: Lease) => void) | undefined
    /** Its clock starts anywhere, and runs up to a tenth fast or slow. */
    private readonly rate: number

    constructor(
      readonly layout: Layout | undefined,
      watches: boolean,
      skew: number,
    ) {
      const [offset, rate] = [random() * 1e9, (this.rate = 1 + skew * (2 * random() - 1))]
      const read = () => offset + time.monotonic() * rate
      const clock = {
        now: read,
        monotonic: read,
        after: (ms: number, callback: () => void) => this.after(ms, callback),
      }
      const settings = leaseSettings({ identity: this.name }, { namespace: 'a', name: 'a' }, () => ({}))
      const work: ShardedWork = {
        take: (shards) => shards.forEach((shard) => this.take(shard)),
        give: (shards, { drainMs }) =>
          new Promise((resolve) =>
            this.after(Math.min(drainMs, random() * 300), () => {
              for (const shard of shards) this.busy.delete(shard)
              resolve(true)
            }),
          ),
      }
      const get = (signal: AbortSignal) => this.request(() => world.lease, signal)
      const put = (lease: Lease, signal: AbortSignal) => this.request(() => store(lease), signal)
      const write = (_: unknown, lease: Lease, { signal }: any) => put(lease, signal)
      const client: any = {
        get: (_: unknown, __: unknown, { signal }: any) => get(signal),
        update: write,
        create: write,
      }
      const follow = (listener: (lease: Lease) => void) => (
        (this.listener = watches ? listener : undefined),
        () => (this.listener = undefined)
      )
      this.leadership = layout
        ? new Membership(settings, layout, { clock, logger, random, store: { read: get, write: put, follow } }, work)
        : new Election(settings, { client, clock, logger, pollIntervalMs: 0 }, work)
    }

    hear(lease: Lease) {
      if (this.listener && !this.cutOff) this.after(random() * 10, () => this.listener?.(lease))
    }

    kill() {
      this.backlog = []
      replicas.delete(this)
    }

    resume() {
      const { backlog = [] } = this
      this.backlog = undefined
      // As a run does before each request. What that gives up is aborted at once.
      this.leadership.checkDeadline()
      backlog.forEach((callback) => callback())
    }

    stop() {
      return this.leadership.stop(STOP).then(() => replicas.delete(this))
    }

    /** Whether a run of the shard could send a request now. */
    acts(shard: number) {
      return this.busy.has(shard) && !this.backlog
    }

    private take(shard: number) {
      for (const other of replicas) {
        const shared = other.layout === this.layout ? [shard] : [...other.busy]
        if (other !== this && shared.some((each) => other.acts(each)))
          world.overlaps.push(`at ${time.monotonic()}, ${this.name} took ${shard} from ${other.name}`)
      }
      world.moves++
      this.busy.add(shard)
    }

    private after(ms: number, callback: () => void) {
      let isCancelled = false
      const fire = () => isCancelled || callback()
      const cancel = time.after(ms / this.rate + 0.01, () => (this.backlog ? this.backlog.push(fire) : fire()))
      return () => ((isCancelled = true), cancel())
    }

    private request<T>(serve: () => T, signal: AbortSignal): Promise<T> {
      world.requests++
      return new Promise((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason))
        if (this.cutOff) return
        // A request that has left arrives, whatever becomes of its sender.
        time.after(random() * (this.losesReplies ? 8000 : 10), () => {
          const reply = new Promise<T>((answer) => answer(serve()))
          reply.catch(() => {})
          const isLost = this.losesReplies && random() < 0.5
          this.after(random() * 10, () => (isLost ? reject(new ConnectionError('lost')) : resolve(reply)))
        })
      })
    }
  }

  function add({ layout = SIXTEEN as Layout | null, watches = true, skew = 0 } = {}) {
    const replica = new Replica(layout ?? undefined, watches, skew)
    replicas.add(replica)
    replica.leadership.start()
    return replica
  }

  return Object.assign(world, {
    counts: () => [...replicas].map(({ busy }) => busy.size).sort((a, b) => a - b),
    held: () => [...replicas].flatMap(({ busy }) => [...busy]).length,
    /** Shards that two replicas could act on now. */
    doubled: () => {
      const all = [...replicas].flatMap((replica) => [...replica.busy].filter((shard) => replica.acts(shard)))
      return all.length - new Set(all).size
    },
  })
}

async function withReplicas(count: number, options = {}) {
  const world = simulate(count)
  const replicas = Array.from({ length: count }, () => world.add(options))
  await world.time.advance(10_000)
  return { world, replicas }
}

describe('without faults', () => {
  test('replicas share evenly, and one that joins gets only its share', async () => {
    const { world } = await withReplicas(3)
    expect(world.counts()).toEqual([5, 5, 6])
    world.moves = 0
    world.add()
    await world.time.advance(2000)
    expect([world.counts(), world.moves, world.overlaps]).toEqual([[4, 4, 4, 4], 4, []])
  })

  test.each([
    ['stops', true, 2000],
    ['stops', false, 3000],
    ['crashes', true, 15_500],
    ['crashes', false, 20_000],
  ])('one that %s has only its own shards moved (watching: %s), within %i ms', async (how, watches, ms) => {
    const { world, replicas } = await withReplicas(4, { watches })
    world.moves = 0
    if (how === 'stops') void replicas[1]!.stop()
    else replicas[1]!.kill()
    await world.time.advance(ms)
    expect([world.counts(), world.moves, world.overlaps]).toEqual([[5, 5, 6], 4, []])
  })

  test('at rest a replica sends about as many requests as a leader, and the last to stop frees the Lease', async () => {
    const { world, replicas } = await withReplicas(4)
    world.requests = 0
    await world.time.advance(60_000)
    expect(world.requests / 4).toBeLessThan(36)
    for (const replica of replicas) void replica.stop()
    await world.time.advance(1000)
    expect([world.replicas.size, world.lease?.spec?.holderIdentity]).toEqual([0, ''])
  })

  test('after the Lease is deleted or restored, all stop before any starts again', async () => {
    const { world } = await withReplicas(2)
    const backup = world.lease
    world.add()
    for (const lease of [backup, undefined]) {
      await world.time.advance(3000)
      world.lease = lease
      await world.time.advance(25_000)
      expect([world.counts(), world.overlaps]).toEqual([[5, 5, 6], []])
    }
  })
})

test.each([...Array.from({ length: 12 }, (_, seed) => [seed, 2 + (seed % 5)]), [100, 50]])(
  'no shard is worked on twice, and all are shared in the end: seed %i, %i replicas',
  async (seed, size) => {
    const world = simulate(seed)
    const { random, time, replicas } = world
    const pick = <T>(items: T[]) => items[Math.floor(random() * items.length)]!
    const main: Layout = { shards: size * 2 + 1, by: 'key' }
    const other: Layout = { shards: 3, by: 'key' }
    const add = (layout: Layout | null = main) => world.add({ layout, watches: random() < 4 / size, skew: 0.1 })
    const span = () => random() * 25_000
    for (let n = 0; n < size; n++) add()

    const stopping = new Set()
    const faults: ((replica: ReturnType<typeof add>) => unknown)[] = [
      (replica) => (replica.kill(), add(pick([main, main, other, null]))),
      (replica) => (stopping.add(replica), void replica.stop(), add(pick([main, main, other, null]))),
      (replica) => ((replica.backlog = []), time.after(span(), () => replicas.has(replica) && replica.resume())),
      (replica) => ((replica.cutOff = true), time.after(span(), () => (replica.cutOff = false))),
      (replica) => ((replica.losesReplies = true), time.after(span(), () => (replica.losesReplies = false))),
    ]
    for (let step = 0; step < (size > 10 ? 30 : 100); step++) {
      const candidates = [...replicas].filter((replica) => !replica.backlog && !stopping.has(replica))
      if (candidates.length) pick(faults)(pick(candidates))
      await time.advance(random() * (size > 10 ? 1000 : 6000))
      expect(world.doubled()).toBe(0)
    }
    await time.advance(25_000)
    for (const replica of replicas) if (replica.layout !== main) replica.kill()
    add()
    await time.advance(30_000)
    const counts = world.counts()
    expect([world.overlaps, world.doubled(), world.held()]).toEqual([[], 0, main.shards])
    expect(counts.at(-1)! - counts[0]!).toBeLessThanOrEqual(1)
  },
)
