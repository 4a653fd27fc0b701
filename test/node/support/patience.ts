// Every wait of these tests, and of the helpers that they share with others, is as long as a node may need.
import { vi } from 'vitest'

vi.mock('../../../src/support/eventually.js', async (importOriginal) => {
  const original = await importOriginal<typeof import('../../../src/support/eventually.js')>()
  const { PATIENCE_SECONDS } = await import('./pace.js')
  const patient = { timeoutMs: PATIENCE_SECONDS * 1000, intervalMs: 1000 }
  return { ...original, eventually: (check, options) => original.eventually(check, { ...patient, ...options }) }
})
