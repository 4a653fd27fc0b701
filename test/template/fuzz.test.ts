import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Generator } from './generator.js'
import { renderHere } from './oracle.js'

// `renderHere` rejects on anything but an error that the engine raised on purpose.
const survives = async (text: string) => {
  expect(Object.values(await renderHere({ text }))).toEqual([expect.any(String)])
}

test('damaged templates never crash', async () => {
  const generator = new Generator(7)
  for (let round = 0; round < 1500; round++) await survives(generator.damage(generator.next().text))
})

test('arbitrary text in an action never crashes', async () => {
  const text = fc.oneof(fc.string(), fc.string({ unit: 'binary' }))
  await fc.assert(
    fc.asyncProperty(text, (inside) => survives(`{{${inside}}}`)),
    { seed: 1, numRuns: 1000 },
  )
})

// Anything quadratic would outlast the test's timeout at this length.
const runs = ['(', '{{', ' ', '.a', '9', '0_', '1e', '"', '\\', '|not', '}}{{if 1', '}}{{$a:=1', '/*', '- ']
test.each(runs)('a long run of %j ends', (piece) => survives(`{{1 | print ${piece.repeat(50_000)}}}`))
