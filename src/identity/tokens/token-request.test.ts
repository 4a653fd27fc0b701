import { expect, test } from 'vitest'
import { readTokenReply } from './token-request.js'

const tokenWith = (claims: object) => `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.sig`

test("the UID is the token's own, and the expiry does not depend on the server's clock", () => {
  const token = tokenWith({ iat: 1000, 'kubernetes.io': { serviceaccount: { uid: 'real' } } })
  const status = { token, expirationTimestamp: new Date(1_600_000).toISOString() }
  const reply = { metadata: { uid: 'echoed' }, spec: { expirationSeconds: 3600 }, status }
  expect(readTokenReply(reply, 9_000_000)).toEqual({ uid: 'real', expiresAt: 9_600_000 })
  expect(() => readTokenReply({ ...reply, status: { ...status, token: 'opaque' } }, 0)).toThrow('names no account UID')
})
