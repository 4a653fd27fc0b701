// Tests are not type-checked, so nothing else would stop a wait for a look-up, which passes when it finds nothing.
import { expect, vi } from 'vitest'

vi.mock('../../src/testing/index.js', async (importOriginal) => {
  const testing = await importOriginal<typeof import('../../src/testing/index.js')>()
  const eventually = (check, options) =>
    testing.eventually(async () => {
      const before = expect.getState().assertionCalls
      const result = await check()
      if (result == null && expect.getState().assertionCalls === before) {
        throw new Error(`the check gave ${result} and asserted nothing`)
      }
      return result
    }, options)
  return { ...testing, eventually }
})
