import { setImmediate as turn } from 'node:timers/promises'
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { SharedReads } from './shared-reads.js'

const settle = () => turn().then(() => turn())
const step = fc.tuple(fc.constantFrom('join', 'join', 'leave', 'finish', 'fail'), fc.nat(20))

it('answers each caller with a read that began after it asked, within the bounds, and leaks nothing', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 40, size: 'max' }), async (steps) => {
      const reads = new SharedReads<number>(2)
      const flying: any[] = []
      const callers: any[] = []
      let time = 0
      const read = (id) => (signal) =>
        new Promise<number>((resolve, reject) => {
          const began = ++time
          flying.push({ id, signal, finish: () => resolve(began), fail: () => reject(began) })
        })

      for (const [action, pick] of steps) {
        if (action === 'join') {
          const caller: any = { id: `account-${pick % 3}`, asked: ++time, answers: [] }
          const hear = (began) => caller.answers.push(began)
          caller.leave = reads.join(caller.id, read(caller.id), { resolve: hear, reject: hear })
          callers.push(caller)
        } else if (action === 'leave') {
          const caller = callers[pick % callers.length]
          caller?.leave()
          if (caller?.answers.length === 0) caller.left = true
        } else {
          flying.splice(pick % flying.length, 1)[0]?.[action]()
        }
        await settle()
        expect(flying.length).toBeLessThanOrEqual(2)
        expect(new Set(flying.map(({ id }) => id)).size).toBe(flying.length)
        for (const { id, signal } of flying) {
          expect(
            signal.aborted || callers.some((caller) => caller.id === id && !caller.left && !caller.answers.length),
          ).toBe(true)
        }
      }
      while (flying.length > 0) {
        flying.shift().finish()
        await settle()
      }
      for (const { left, answers, asked } of callers)
        expect(answers.map((began) => began > asked)).toEqual(left ? [] : [true])
    }),
    { seed: 2, numRuns: 200 },
  )
})
