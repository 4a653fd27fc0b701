import { CacheLimitError, type ManagerOptions, TerminalError, defineResource } from 'kube-deputy'
import { ConfigMap, Event } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { beforeAll, expect, test } from 'vitest'
import { z } from 'zod'
import { rule, settled, useCluster } from '../support/cluster.js'

const world = useCluster()
const KB = 1000
const Note = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Note',
  spec: z.object({ text: z.string() }),
  status: z.object({
    why: z.string().optional(),
    conditions: z.array(z.looseObject({ type: z.string() })).optional(),
  }),
})
beforeAll(() => world.cluster.install(Note))

/** A manager with narrow rights in the namespaces `a` and `b`. */
async function setUp(options: Partial<ManagerOptions> = {}) {
  const [a, b] = [await world.cluster.createNamespace(), await world.cluster.createNamespace()]
  const rules = [
    rule(['notes', 'notes/status'], ['*'], 'example.com'),
    rule(['configmaps']),
    rule(['events'], ['create', 'patch']),
  ]
  const account = await world.cluster.createAccount({ namespace: a, name: 'controller', rules })
  await world.grant({ namespace: a, name: 'controller' }, b, rules)
  const { client, proxy } = await world.proxied(account.kubeconfig)
  const manager = world.manager({ client, namespaces: [a, b], ...options })
  const used = async () => (await manager.registry.getSingleMetric('deputy_memory_bytes')!.get()).values[0].value
  return { a, b, manager, proxy, used }
}

const write = (namespace: string, name: string, size = 0) =>
  world.admin.apply(Note, { metadata: { namespace, name }, spec: { text: name.padEnd(size * KB, '.') } })
const statusOf = async (namespace: string, name: string) => (await world.admin.get(Note, { namespace, name }))?.status
const readyOf = async (namespace: string, name: string) => (await statusOf(namespace, name))?.conditions?.[0]

test('an object that does not fit says so, harms nobody, is not taken for absent, and runs once there is room', async () => {
  const { a, b, manager } = await setUp({ memory: { bytes: 1000 * KB } })
  const ran = new Set<string>()
  manager.controller(Note, ({ metadata }) => void ran.add(metadata.name), { reportErrors: 'Ready' })
  await write(a, 'first', 500)
  await manager.start()
  await eventually(() => ran.has('first'))
  await write(a, 'second', 400)
  await eventually(async () =>
    expect(await readyOf(a, 'second')).toMatchObject({
      status: 'False',
      reason: 'OverLimit',
      message: expect.stringContaining(`the namespace ${a} would take more than`),
    }),
  )
  await write(b, 'bystander', 100)
  await eventually(() => ran.has('bystander'))
  expect(ran.has('second')).toBe(false)
  await expect(manager.cache.get(Note, { namespace: a, name: 'second' })).rejects.toThrow(CacheLimitError)
  await expect(manager.cache.list(Note, { namespace: a })).rejects.toThrow(CacheLimitError)
  expect(await manager.cache.list(Note, { namespace: b })).toHaveLength(1)
  expect(manager.inspect(Note, { namespace: a, name: 'second' }).runs[0].error).toMatch(/is refused/)

  await world.admin.delete(Note, { namespace: a, name: 'first' })
  await eventually(async () => expect(await readyOf(a, 'second')).toMatchObject({ status: 'True' }))
  expect(ran.has('second')).toBe(true)
})

test('a refused object fails only the index lists that may hold it, and wakes those', async () => {
  const { a, manager } = await setUp({ memory: { bytes: 1000 * KB } })
  const notes = manager.cache.informer(Note, { indexes: { initial: ({ metadata }) => metadata.name[0] } })
  const seen: Record<string, unknown> = {}
  manager.controller(ConfigMap, async ({ metadata: { name } }, ctx) => {
    const listed = ctx.list(notes, { namespace: a, index: { initial: name } })
    seen[name] = await listed.then(
      ({ length }) => length,
      ({ name }) => name,
    )
  })
  await Promise.all([world.put(a, 'x'), world.put(a, 'y'), write(a, 'x-large', 900), write(a, 'y-small')])
  await manager.start()
  await eventually(() => expect(seen).toEqual({ x: 'CacheLimitError', y: 1 }))
  await write(a, 'y-large', 900)
  await eventually(() => expect(seen.y).toBe('CacheLimitError'))
  await world.admin.delete(Note, { namespace: a, name: 'x-large' })
  await eventually(() => expect(seen).toEqual({ x: 0, y: 'CacheLimitError' }))
})

test('failureStatus tells of an error, a time-out and an object that does not fit', async () => {
  const { a, manager } = await setUp({ memory: { bytes: 1000 * KB } })
  manager.controller(
    Note,
    async ({ metadata: { name } }, ctx) => {
      if (name === 'fails') throw new TerminalError('no zone', { cause: new Error('refused') })
      if (name === 'hangs') await new Promise((resolve) => ctx.signal.addEventListener('abort', resolve))
    },
    { timeoutMs: 2000, concurrency: 2, failureStatus: ({ metadata }, why) => ({ why: `${metadata.name}: ${why}` }) },
  )
  await manager.start()
  for (const name of ['works', 'fails', 'hangs']) await write(a, name)
  await write(a, 'large', 1000)
  for (const why of [/^fails: no zone: refused$/, /^hangs: .*2000 ms/, /^large: the Note .* is refused/])
    await eventually(async () => expect((await statusOf(a, why.source.slice(1, 6)))?.why).toMatch(why))
  expect(await statusOf(a, 'works')).toBeUndefined()
  await eventually(async () => {
    const reasons = (await world.admin.list(Event, { namespace: a })).map(({ reason }) => reason)
    expect(reasons).toEqual(expect.arrayContaining(['Failed', 'TimedOut', 'OverLimit']))
  })
})

test('onRefused can write the status, an Event is recorded, and a refused object can still be deleted', async () => {
  const { a, manager, used } = await setUp({ memory: { bytes: 1000 * KB } })
  const cleaned: string[] = []
  manager.controller(Note, () => {}, {
    onRefused: (_, ctx, error) => ctx.patchStatus({ why: error.message }),
    finalizer: { name: 'example.com/clean', cleanup: ({ metadata }) => void cleaned.push(metadata.name) },
  })
  await manager.start()
  const idle = await used()
  const key = { namespace: a, name: 'grows' }
  await write(a, 'grows', 10)
  await eventually(async () => expect((await world.admin.get(Note, key))?.metadata.finalizers).toHaveLength(1))
  await write(a, 'grows', 1000)
  await eventually(async () => expect((await statusOf(a, 'grows'))?.why).toMatch(/the Note .*grows is refused/))
  await eventually(async () =>
    expect(await world.admin.list(Event, { namespace: a })).toMatchObject([{ reason: 'OverLimit' }]),
  )
  expect(await used()).toBeLessThan(idle + 20 * KB)
  await world.admin.delete(Note, key)
  await eventually(async () => expect(await world.admin.get(Note, key)).toBeUndefined())
  expect(cleaned).toEqual(['grows'])
  await eventually(async () => expect(await used()).toBe(idle))
})

test('an object that is deleted between a list that was cut short and the next one gives its memory back', async () => {
  const { a, manager, proxy, used } = await setUp()
  await write(a, 'a-large-one', 900)
  await Promise.all(Array.from({ length: 500 }, (_, index) => write(a, `small-${index}`)))
  const secondPage = { match: ({ uri }) => uri.includes('continue='), times: 1 }
  const held = proxy.hold(secondPage)
  proxy.fail(400, { match: ({ uri }) => uri.includes('sendInitialEvents') })
  const informer = manager.cache.informer(Note)
  await eventually(async () => held.hits > 0 && (await used()) > 1000 * KB)
  await world.admin.delete(Note, { namespace: a, name: 'a-large-one' })
  const down = proxy.fail(500, { match: { resource: 'notes' } })
  proxy.disconnect()
  await eventually(() => down.hits > 0)
  proxy.clear()
  await informer.synced()
  expect(informer.peekAll()).toHaveLength(500)
  expect(await used()).toBeLessThan(900 * KB)
  informer.stop()
  expect(await used()).toBe(0)
})

test('state lasts as long as its object, and a charge that does not fit waits for room', async () => {
  const clock = createManualClock()
  const { a, manager, used } = await setUp({ clock, memory: { bytes: 1000 * KB } })
  const seen: string[] = []
  manager.controller(Note, ({ metadata: { name } }, ctx) => {
    const state = ctx.state(() => ({ runs: 0, [Symbol.dispose]: () => void seen.push(`${name} ended`) }))
    try {
      ctx.charge(500 * KB)
      seen.push(`${name} ${++state.runs}`)
    } catch (error) {
      seen.push(`${name} ${error.name}`)
    }
  })
  await manager.start()
  const idle = await used()
  const steps: [() => Promise<unknown>, ...string[]][] = [
    [() => write(a, 'x'), 'x 1'],
    [() => write(a, 'x', 1), 'x 2'],
    [() => write(a, 'y'), 'y CacheLimitError'],
    [() => world.admin.delete(Note, { namespace: a, name: 'x' }), 'x ended', 'y 1'],
    [() => world.admin.delete(Note, { namespace: a, name: 'y' }), 'y ended'],
    [() => write(a, 'x'), 'x 1'],
    [() => world.admin.delete(Note, { namespace: a, name: 'x' }), 'x ended'],
  ]
  for (const [step, ...expected] of steps) {
    await step()
    await eventually(() => expect(seen).toEqual(expected))
    seen.length = 0
  }
  expect(await used()).toBe(idle)
})

test('heavy runs take turns, those that wait occupy no worker, and each gets its turn', async () => {
  const { a, b, manager } = await setUp({ memory: { heavyRuns: 1 } })
  let open = () => {}
  const gate = new Promise<void>((resolve) => (open = resolve))
  const done = new Set<string>()
  let inside = 0
  let most = 0
  manager.controller(
    Note,
    async ({ metadata: { name } }, ctx) => {
      if (name !== 'light') {
        await ctx.heavy()
        most = Math.max(most, ++inside)
        await gate
        inside--
      }
      done.add(name)
    },
    { concurrency: 2 },
  )
  await manager.start()
  for (let index = 0; index < 8; index++) await write(index % 2 ? a : b, `heavy-${index}`)
  await write(a, 'light')
  await eventually(() => expect([...done]).toEqual(['light']))
  open()
  await eventually(() => done.size === 9)
  expect(most).toBe(1)
  expect(manager.lines.filter(({ level }) => level === 'error' || level === 'warn')).toEqual([])
})

test('a run that only waits for the server gives its worker to other namespaces, and says so', async () => {
  const { a, b, manager, proxy } = await setUp()
  const done: string[] = []
  const reconcile = async ({ metadata: { namespace, name } }, ctx) => {
    await ctx.get(ConfigMap, { namespace, name })
    done.push(name)
  }
  manager.controller(Note, reconcile, { concurrency: 2 })
  await manager.start()
  const stall = proxy.hold({ match: { resource: 'configmaps', namespace: a } })
  for (const name of ['stuck', 'stuck-too', 'stuck-in-line']) await write(a, name)
  await eventually(() => stall.hits === 2)
  await write(b, 'bystander')
  await eventually(() => expect(done).toEqual(['bystander']))
  await eventually(
    () => expect(manager.lines).toContainEqual(expect.objectContaining({ warning: 'stalled', name: 'stuck' })),
    { timeoutMs: 30_000 },
  )
  expect(stall.hits).toBe(2)
  stall.undo()
  await eventually(() => done.length === 4)
})

test('weigh can refuse an object, and a read then names it', async () => {
  const { a, manager, used } = await setUp()
  const weigh = ({ spec }) => {
    if (spec.text.length > KB) throw new CacheLimitError('it is too long')
    return 0
  }
  const notes = manager.cache.informer(Note, { weigh })
  await manager.start()
  const idle = await used()
  await write(a, 'long', 2)
  await eventually(() => notes.refusals(a).length === 1)
  const message = `the Note ${a}/long is refused: it is too long`
  await expect(manager.cache.get(notes, { namespace: a, name: 'long' })).rejects.toThrow(message)
  await expect(manager.cache.list(notes, { namespace: a })).rejects.toThrow(message)
  expect(await used()).toBe(idle)
})

test('the status that tells of a refusal does not let the object back in', async () => {
  const { a, manager } = await setUp({ memory: { bytes: 1000 * KB } })
  const [x, y] = ['x', 'y'].map((name) => ({ namespace: a, name }))
  const report = (key, why) => world.admin.patch(Note, key, { status: { why } }, { subresource: 'status' })
  const notes = manager.cache.informer(Note)
  await write(a, 'x', 500)
  await write(a, 'y')
  let runs = 0
  manager.controller(
    notes,
    async ({ metadata, status }, ctx) => {
      if (metadata.name === 'x' || !status) return
      runs++
      await ctx.patchStatus({ why: 'y'.repeat(300 * KB) })
    },
    { onRefused: (_, ctx) => ctx.patchStatus({ why: 'full' }) },
  )
  await manager.start()
  // From here on the namespace has room only for what is in already, and not for all of that to grow.
  await report(x, 'x'.repeat(300 * KB))
  await eventually(() => notes.peek(x)?.status !== undefined)
  await report(y, 'waiting')
  await eventually(async () => expect((await statusOf(a, 'y'))?.why).toBe('full'))
  expect(await settled(() => runs)).toBe(1)
  expect(notes.refusalOf(y)).toBeInstanceOf(CacheLimitError)
})
