import { setImmediate as nextTurn } from 'node:timers/promises'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { expect, test } from 'vitest'
import { CacheLimitError } from './errors.js'

test('a CacheLimitError that is kept does not keep what did not fit', async () => {
  function refuse() {
    const objects = [{ large: true }]
    const add = () => new CacheLimitError(`${objects.length} do not fit`)
    return { error: add(), loaded: new WeakRef(objects) }
  }
  const { error, loaded } = refuse()
  setFlagsFromString('--expose-gc')
  await nextTurn()
  runInNewContext('gc')()
  expect(loaded.deref()).toBeUndefined()
  expect(error.stack).toContain('errors.test.ts')
})
