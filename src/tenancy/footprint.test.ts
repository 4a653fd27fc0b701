import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Footprint } from './footprint.js'

test('a part that two objects share counts once, until the last of them has gone', () => {
  const footprint = new Footprint()
  const spec = { text: 'x'.repeat(10_000) }
  const [first, second] = [{ spec }, { spec }]
  expect(footprint.add(first, undefined)).toBeGreaterThan(10_000)
  expect(footprint.add(second, first)).toBeLessThan(200)
  expect(footprint.remove(first)).toBeLessThan(200)
  expect(footprint.remove(second)).toBeGreaterThan(10_000)
})

test('whatever objects share, and in whatever order they go, all that was counted is given back', () => {
  const step = fc.record({
    model: fc.nat(),
    field: fc.nat(2),
    inner: fc.boolean(),
    value: fc.jsonValue(),
    go: fc.nat(),
  })
  const property = fc.property(fc.array(step, { maxLength: 30 }), (steps) => {
    const footprint = new Footprint()
    const present: any[] = []
    let bytes = 0
    for (const { model, field, inner, value, go } of steps) {
      const like = present[model % present.length]
      const fresh = structuredClone(value)
      const object = { ...like, ...(inner ? { spec: { ...like?.spec, [field]: fresh } } : { [field]: fresh }) }
      bytes += footprint.add(object, like)
      present.push(object)
      if (go % 3 === 0) bytes -= footprint.remove(present.splice(go % present.length, 1)[0])
      expect(bytes > 0).toBe(present.length > 0)
    }
    for (const object of present) bytes -= footprint.remove(object)
    expect(bytes).toBe(0)
  })
  fc.assert(property, { seed: 1, numRuns: 200 })
})
