import fc from 'fast-check'
import semver from 'semver'
import { expect, test } from 'vitest'
import { admitted, compareVersions, parseConstraints, parseVersion } from './versions.js'

const ALL = ['0.9.0', '1.0.0', '1.2.0', '1.2.5', '1.10.0', '2.0.0-beta.1', '2.0.0-rc.1', '2.0.0', 'latest']
const pick = (selection: object, versions = ALL) => admitted(versions, String, selection).join(' ')

test.each([
  ['1.2.0', '1.2.0'],
  ['=1.2.0', '1.2.0'],
  ['==v1.2.0', '1.2.0'],
  ['>=1.2.0 <2.0.0', '1.10.0 1.2.5 1.2.0'],
  [' >= 1.2.0   <= 1.2.5 ', '1.2.5 1.2.0'],
  ['>1.0.0 !1.2.5 !=2.0.0', '1.10.0 1.2.0'],
  ['<1.0.0 || >1.10.0', '2.0.0 0.9.0'],
  ['1.2.x', '1.2.5 1.2.0'],
  ['1.x', '1.10.0 1.2.5 1.2.0 1.0.0'],
  ['1.x.x !1.2.x', '1.10.0 1.0.0'],
  ['>1.2.x', '2.0.0 1.10.0'],
  ['<=1.2.x >=1.x', '1.2.5 1.2.0 1.0.0'],
  ['<1.2.x', '1.0.0 0.9.0'],
  ['', '2.0.0 1.10.0 1.2.5 1.2.0 1.0.0 0.9.0'],
])('"%s" admits %s', (constraints, expected) => {
  expect(pick({ constraints })).toBe(expected)
})

test.each(['^1.2.0', '~1.2.0', '1.2', '>=1.0.0, <2.0.0', '=>1.0.0', '1.0.0 ||', '*'])('refuses "%s"', (constraints) => {
  expect(() => parseConstraints(constraints)).toThrow(`in the constraints "${constraints}"`)
})

test('prereleases count only when asked for, and then compare plainly', () => {
  const constraints = '>1.10.0 <2.0.0'
  expect(pick({ constraints })).toBe('')
  expect(pick({ constraints, prereleases: {} })).toBe('2.0.0-rc.1 2.0.0-beta.1')
  expect(pick({ constraints, prereleases: { identifiers: ['beta'] } })).toBe('2.0.0-beta.1')
  expect(pick({ constraints: '2.0.0-rc.1' })).toBe('2.0.0-rc.1')
  expect(pick({ constraints: '>=2.0.0-rc.1' })).toBe('2.0.0')
})

test('build metadata counts', () => {
  const builds = ['1.0.0+vendor.2', '1.0.0', '1.0.0+vendor.10']
  expect(pick({}, builds)).toBe('1.0.0+vendor.10 1.0.0+vendor.2 1.0.0')
  expect(pick({ constraints: '1.0.0' }, builds)).toBe('1.0.0')
})

test('orders as semver does when it is told to compare builds', () => {
  const parts = (mark: string) =>
    fc
      .array(fc.constantFrom('0', '2', '10', 'a', 'rc', 'B'), { maxLength: 2 })
      .map((p) => (p.length ? mark + p.join('.') : ''))
  const version = fc
    .tuple(fc.nat(1), fc.constantFrom(2, 10), parts('-'), parts('+'))
    .map(([a, b, c, d]) => `${a}.${b}.0${c}${d}`)
  fc.assert(
    fc.property(
      version,
      version,
      (a, b) => compareVersions(parseVersion(a)!, parseVersion(b)!) === semver.compareBuild(a, b),
    ),
    { seed: 7, numRuns: 2000 },
  )
})
