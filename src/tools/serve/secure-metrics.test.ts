import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, expect, test, vi } from 'vitest'
import { secureMetricsServer } from './secure-metrics.js'
import { profileSettings } from './tls-profile.js'

const certDir = mkdtempSync(join(tmpdir(), 'deputy-metrics-'))
afterAll(() => rmSync(certDir, { recursive: true }))

const log = { warn: vi.fn() }
const options = { address: { host: '127.0.0.1', port: 0 }, certDir, tls: async () => profileSettings() }

test('starts without a certificate, and says so, but not with a broken one', async () => {
  const server = secureMetricsServer({ log } as never, options)
  await server.start()
  await server.stop()
  expect(log.warn).toHaveBeenCalledWith({ directory: certDir }, expect.stringContaining('self-signed'))

  writeFileSync(join(certDir, 'tls.crt'), 'not PEM')
  await expect(server.start()).rejects.toThrow(`--secure-metrics needs tls.crt and tls.key in ${certDir}`)
})
