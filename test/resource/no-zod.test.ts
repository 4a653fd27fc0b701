import { expect, test, vi } from 'vitest'

const loaded = vi.hoisted(() => [])
vi.mock('zod', () => ({ z: loaded.push('zod') }))
vi.mock('zod/v4/core', () => ({ core: loaded.push('zod/v4/core') }))

test('importing the library does not load zod', async () => {
  await Promise.all([import('kube-deputy'), import('../../src/resource/define-resource.js')])
  expect(loaded).toEqual([])
  await import('zod')
  expect(loaded).toEqual(['zod'])
})
