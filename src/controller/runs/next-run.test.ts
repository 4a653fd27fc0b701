import { expect, test } from 'vitest'
import { AccountNotFoundError, ApiError, InterruptedError, TerminalError } from '../../core/errors.js'
import { requeueDelay } from './next-run.js'

const returned = (requeue = {}) => ({ type: 'returned', requeue }) as const
const threw = (error: Error) => ({ type: 'threw', error }) as const
const missing = new AccountNotFoundError({ namespace: 'a', name: 'b' })

test.each([
  ['success', returned(), 'none', 0, undefined],
  ['a wish', returned({ requeueAfterMs: 50 }), 'none', 0, [50, 'requeue']],
  ['a caught refusal that a watch will end', returned(), 'watched', 0, undefined],
  ['a caught refusal that only a timer can end', returned(), 'unwatched', 3, [4000, 'retry']],
  ['the same, with an earlier wish', returned({ requeueAfterMs: 50 }), 'unwatched', 3, [50, 'requeue']],
  ['an error', threw(new Error()), 'none', 3, [20, 'retry']],
  ['a refusal', threw(new ApiError({ code: 403, message: '' })), 'none', 3, [4000, 'retry']],
  ['a terminal error', threw(new TerminalError('')), 'none', 3, undefined],
  ['a terminal error after a refusal', threw(new TerminalError('')), 'unwatched', 3, [4000, 'retry']],
  ['a missing account that is watched', threw(missing), 'watched', 3, undefined],
  ['a missing account that is not', threw(missing), 'unwatched', 3, [4000, 'retry']],
  ['an interruption', threw(new InterruptedError('')), 'none', 2, [0, 'retry']],
] as const)('after two failures, %s', (_, outcome, refusal, failures, delay) => {
  expect(requeueDelay({ outcome, refusal, failures: 2 }, undefined, 1)).toEqual({
    failures,
    delay: delay && { ms: delay[0], reason: delay[1] },
  })
})
