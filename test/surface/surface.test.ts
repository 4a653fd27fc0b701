// These files show each change to the surface in a review. What the manual shows needs an upgrade step before it may go.
// After changing the surface, run: npx vitest run test/surface --update
import { expect, test } from 'vitest'
import { chartValues, commandLines, entryPoints, exportedNames, withoutExample } from './surface.js'

const listing = (lines: string[]) => `${[...new Set(lines)].sort().join('\n')}\n`

test('the exports are those on record, and each value is there at run time', async () => {
  const lines = exportedNames()
  await expect(listing(lines)).toMatchFileSnapshot('exports.txt')
  for (const [entry, file] of entryPoints()) {
    const values = Object.keys(await import(file)).map((name) => `${entry} value ${name}`)
    expect(listing(values)).toBe(listing(lines.filter((line) => new RegExp(`^${entry} value \\w+$`).test(line))))
  }
})

test('every error that the library throws at a program is exported', async () => {
  const errors = Object.keys(await import('../../src/core/errors.js')).filter((name) => /^[A-Z]/.test(name))
  expect(Object.keys(await import('kube-deputy'))).toEqual(expect.arrayContaining(errors))
})

test('every function, and every method that takes arguments, has an example in its comment', () => {
  expect(withoutExample()).toEqual([])
})

test('the commands and their flags are those on record', async () => {
  await expect(listing(await commandLines())).toMatchFileSnapshot('flags.txt')
})

test("the chart's values are those on record", async () => {
  await expect(listing(chartValues())).toMatchFileSnapshot('chart-values.txt')
})
