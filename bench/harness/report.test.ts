import { expect, test } from 'vitest'
import { markdownTable, summarise } from './report.js'
import { interleave } from './session.js'

const row = { title: 'Work', unit: 'CPU-s', ours: [9, 1, 2] } as const

test('a target bounds the ratio of the medians, or our median where there is no peer', () => {
  const peer = { name: 'peer', samples: [3, 5] }
  expect(summarise({ ...row, peer, target: { atMost: 0.5 } })).toMatchObject({ median: 2, ratio: 0.5, met: true })
  expect(summarise({ ...row, peer, target: { atLeast: 2 } }).met).toBe(false)
  expect(summarise({ ...row, target: { atMost: 1 } }).met).toBe(false)
})

test('a peer that was not run is reported so, and its target is neither met nor missed', () => {
  const figure = summarise({ ...row, peer: { name: 'peer', samples: [] }, target: { atMost: 3 } })
  expect(figure.met).toBeUndefined()
  expect(markdownTable([figure])).toContain('peer: not run')
})

test('each round starts with the next side', async () => {
  let turn = 0
  const take = async () => turn++
  expect(await interleave(2, { a: take, b: take, absent: undefined })).toEqual({ a: [0, 3], b: [1, 2], absent: [] })
})
