import { setImmediate } from 'node:timers/promises'
import { afterEach, expect, test, vi } from 'vitest'
import { stepContext } from '../../../test/services/packages/sources.js'
import { abortable, deferred } from '../../core/signals.js'
import { withSandbox } from './sandbox.js'
import { roomFor, withOneTurn } from './step.js'

const MIB = 2 ** 20

afterEach(() => void vi.useRealTimers())

function setUp() {
  const turn = { isAwaited: vi.fn(() => false), [Symbol.dispose]: vi.fn() }
  const heavy = vi.fn(async () => turn)
  return { turn, heavy, context: stepContext({ heavy, stepTimeoutMs: 60_000 }) }
}

test('a small sync takes no turn, and a large one takes one until it ends', async () => {
  const { turn, heavy, context } = setUp()
  await withOneTurn(context, (own) => roomFor(own, 'unpackedBytes', MIB))
  expect(heavy).not.toHaveBeenCalled()
  await withOneTurn(context, async (own) => {
    await roomFor(own, 'unpackedBytes', 100 * MIB)
    await roomFor(own, 'outputBytes', 10 * MIB)
    expect(turn[Symbol.dispose]).not.toHaveBeenCalled()
  })
  expect([heavy.mock.calls.length, turn[Symbol.dispose].mock.calls.length]).toEqual([1, 1])
})

test('a slow sync loses its turn only if another is waiting', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] })
  const { turn, context } = setUp()
  const outcome = withOneTurn(context, async (own) => {
    await roomFor(own, 'unpackedBytes', 100 * MIB)
    await abortable(deferred().promise, own.signal)
  }).catch((error: Error) => error)
  await setImmediate()
  vi.advanceTimersByTime(120_000)
  expect(await Promise.race([outcome, setImmediate('running')])).toBe('running')
  turn.isAwaited.mockReturnValue(true)
  vi.advanceTimersByTime(60_000)
  expect(await outcome).toHaveProperty('message', 'this large sync held up others for more than 60 s')
  expect(turn[Symbol.dispose]).toHaveBeenCalled()
})

test('a program that grows large is suspended until its turn', async () => {
  const { promise: asked, resolve: ask } = deferred()
  const { promise: allowed, resolve: allow } = deferred()
  const context = stepContext({ heavy: () => (ask(), allowed.then(() => setUp().turn)) })
  const output = withSandbox(context, (sandbox) => sandbox.run('head', ['-c', String(30 * MIB), '/dev/zero']))
  expect(await Promise.race([output, asked])).toBeUndefined()
  allow()
  expect((await output).stdout).toHaveLength(30 * MIB)
})
