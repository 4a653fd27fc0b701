import { createSecureContext } from 'node:tls'
import { expect, test } from 'vitest'
import { profileSettings } from './tls-profile.js'

const custom = { minTLSVersion: 'VersionTLS12', ciphers: ['ECDHE-RSA-AES128-GCM-SHA256', 'NO-SUCH-SUITE'] }

test.each([
  [undefined, 'TLSv1.2', 'ECDHE-RSA-CHACHA20-POLY1305', ':AES128-SHA'],
  [{ type: 'Old' }, 'TLSv1', ':AES128-SHA', 'RC4'],
  [{ type: 'Modern' }, 'TLSv1.3', 'TLS_AES_128_GCM_SHA256', 'SECLEVEL'],
  [{ type: 'Custom', custom }, 'TLSv1.2', 'ECDHE-RSA-AES128-GCM-SHA256', 'NO-SUCH-SUITE'],
])('the OpenShift profile %j', (profile, minVersion, present, absent) => {
  const settings = profileSettings(profile)
  expect(settings.minVersion).toBe(minVersion)
  expect(settings.ciphers).toContain(present)
  expect(settings.ciphers).not.toContain(absent)
  expect(() => createSecureContext(settings)).not.toThrow()
})
