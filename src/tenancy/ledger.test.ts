import fc from 'fast-check'
import { afterEach, expect, test, vi } from 'vitest'
import { CacheLimitError } from '../core/errors.js'
import { DependencySet } from '../tracking/dependencies.js'
import { Ledger } from './ledger.js'

afterEach(() => vi.useRealTimers())

function readOf(ledger: Ledger, tenant: string, bytes: number) {
  const read = {
    bytes,
    evicted: false,
    evict() {
      read.evicted = true
      ledger.charge(tenant, -bytes, true)
      ledger.removeRead(tenant, read)
    },
  }
  ledger.addRead(tenant, read)
  ledger.charge(tenant, bytes, true)
  ledger.enforce(tenant, read)
  return read
}

test('one tenant cannot take everything, and the refusal names it', () => {
  const ledger = new Ledger({ bytes: 6400 })
  ledger.reserve('a', 4800)
  expect(() => ledger.reserve('a', 1)).toThrow(/^the namespace a would take more than/)
  ledger.reserve('b', 1600)
  expect(() => ledger.reserve('b', 1)).toThrow(/^all namespaces would take more than/)
})

test('a small tenant and the program itself find room when others have filled the ledger', () => {
  const ledger = new Ledger({ bytes: 6400 })
  ledger.reserve('a', 4800)
  ledger.reserve('b', 1600)
  ledger.reserve('c', 100)
  expect(() => ledger.reserve('c', 1)).toThrow(CacheLimitError)
  ledger.reserve('', 1000)
  expect(ledger.bytes).toBe(7500)
})

test('what is admitted can still be looked after at the limit, and can always shrink', () => {
  const ledger = new Ledger({ bytes: 6400 })
  const reservation = ledger.reserve('a', 4800)
  reservation.resize(5000, 'upkeep')
  expect(() => reservation.resize(6000, 'upkeep')).toThrow(CacheLimitError)
  expect(ledger.bytes).toBe(5000)
  reservation.resize(4900, 'new')
  expect(ledger.bytes).toBe(4900)
})

test("a larger tenant's reads make room for a smaller one's objects, and never the reverse", () => {
  const ledger = new Ledger({ bytes: 6400 })
  const [large, small] = [readOf(ledger, 'a', 3000), readOf(ledger, 'a', 1500)]
  ledger.reserve('b', 2500)
  expect([large.evicted, small.evicted]).toEqual([true, false])
  expect(() => ledger.reserve('c', 3000)).toThrow(CacheLimitError)
  expect(small.evicted).toBe(false)
})

test('a charge ends with its last holder, and that wakes whoever then fits', () => {
  vi.useFakeTimers()
  const ledger = new Ledger({ bytes: 6400 })
  const woken: string[] = []
  const holderOf = (name: string) => new DependencySet({ notify: () => void woken.push(name) })
  const [first, second] = [holderOf('first'), holderOf('second')]
  const reservation = ledger.reserve('a', 4000)
  first.hold(reservation)
  second.hold(reservation)
  holderOf('fits').hold(ledger.roomFor('a', 2000, 'new'))
  holderOf('never fits').hold(ledger.roomFor('a', 5000, 'new'))
  first.releaseAll()
  vi.runAllTimers()
  expect([ledger.bytes, woken]).toEqual([4000, []])
  second.releaseAll()
  vi.runAllTimers()
  expect([ledger.bytes, woken]).toEqual([0, ['fits']])
})

test('however many tenants claim, the total stays within a quarter above the limit, and returns to zero', () => {
  const claim = fc.tuple(fc.nat(300), fc.nat(200), fc.constantFrom('new' as const, 'upkeep' as const))
  const property = fc.property(fc.array(claim, { maxLength: 600, size: 'max' }), (claims) => {
    const ledger = new Ledger({ bytes: 6400 })
    const granted = claims.flatMap(([tenant, bytes, type]) =>
      ledger.refusalOf(`t${tenant}`, bytes, type) ? [] : ledger.reserve(`t${tenant}`, bytes, type),
    )
    expect(ledger.bytes).toBeLessThanOrEqual(8000)
    for (const reservation of granted) reservation.end()
    expect(ledger.bytes).toBe(0)
  })
  fc.assert(property, { seed: 1, numRuns: 30 })
})
