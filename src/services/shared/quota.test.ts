import { expect, test } from 'vitest'
import { Quota } from './quota.js'

const object = (namespace: string, name: string) => ({ namespace, uid: `${namespace}/${name}` })

test('a namespace gets three quarters, and the room comes back with a release', () => {
  const quota = new Quota(6400)
  expect(quota.take(object('a', '1'), 4800)).toBeUndefined()
  expect(quota.take(object('a', '2'), 1)).toEqual({ scope: 'this namespace', limit: 4800 })
  quota.release('a/1')
  expect(quota.take(object('a', '2'), 4800)).toBeUndefined()
})

test('when others have used it all, a namespace still gets a little', () => {
  const quota = new Quota(6400)
  expect([quota.take(object('a', '1'), 4800), quota.take(object('b', '1'), 1600)]).toEqual([undefined, undefined])
  expect(quota.take(object('c', '1'), 100)).toBeUndefined()
  expect(quota.take(object('c', '2'), 1)).toEqual({ scope: 'all namespaces', limit: 6400 })
})

test('what is counted may grow by an eighth past the limit, and keeps its amount when refused', () => {
  const quota = new Quota(6400)
  quota.take(object('a', '1'), 4800)
  expect(quota.take(object('a', '1'), 5400)).toBeUndefined()
  expect(quota.take(object('a', '1'), 5401)).toBeDefined()
  expect(quota.take(object('b', '1'), 1001)).toBeDefined()
  expect(quota.take(object('a', '1'), 5399)).toBeUndefined()
})
