import { X509Certificate } from 'node:crypto'
import { expect, it } from 'vitest'
import { issueAuthority, issueLeaf } from './issue.js'
import { rotate } from './rotation.js'
import { materialOf } from './secret.js'
import { covers, lifeUsed, readBundle } from './x509.js'

const DAY = 86_400_000
const START = Date.UTC(2030, 0)
const nothing = { cert: '', key: '', bundle: '', authorityKey: '' }
const at = (day, more = {}) => ({
  now: START + day * DAY,
  lifetimeMs: 100 * DAY,
  hosts: ['a.b.svc', '::1'],
  published: true,
  ...more,
})

function trusts(bundle, cert, day) {
  const leaf = new X509Certificate(cert)
  const isValid = (each) => lifeUsed(each, at(day).now) >= 0 && lifeUsed(each, at(day).now) < 1
  const vouches = (root) => root.raw.equals(leaf.raw) || (leaf.checkIssued(root) && leaf.verify(root.publicKey))
  return isValid(leaf) && readBundle(bundle).some((root) => isValid(root) && vouches(root))
}

it.each([true, false])(
  "keeps each step compatible with the one before, over a CA's life (published: %s)",
  async (published) => {
    let material = await rotate(nothing, at(0))
    const [leaves, signers] = [new Set(), new Set()]
    for (let day = 3; day < 1020; day += 3) {
      const next = await rotate(material, at(day, { published }))
      if (next !== material) {
        // A replica may be ahead of the API server, or behind it.
        expect(trusts(material.bundle, next.cert, day), `new leaf on day ${day}`).toBe(true)
        expect(trusts(next.bundle, material.cert, day), `old leaf on day ${day}`).toBe(true)
        expect(readBundle(next.bundle).length).toBeLessThanOrEqual(2)
      }
      material = next
      leaves.add(next.cert)
      signers.add(next.authorityKey)
    }
    expect(leaves.size).toBeGreaterThan(13)
    expect(signers.size).toBe(2)
    expect(readBundle(material.bundle)).toHaveLength(1)
  },
)

it('holds a due leaf back until the new CA has been published', async () => {
  let material = await rotate(nothing, at(0))
  material = await rotate(material, at(610))
  material = await rotate(material, at(668))
  expect(readBundle(material.bundle)).toHaveLength(2)
  expect(await rotate(material, at(690, { published: false }))).toBe(material)
  expect((await rotate(material, at(690))).cert).not.toBe(material.cert)
})

it('settles when replicas want different names', async () => {
  const other = at(0, { hosts: ['c.d.svc'] })
  const both = await rotate(await rotate(nothing, at(0)), other)
  expect(['a.b.svc', '::1', 'c.d.svc'].map((host) => covers(new X509Certificate(both.cert), host))).toEqual([
    true,
    true,
    true,
  ])
  expect(await rotate(both, at(0))).toBe(both)
  expect(await rotate(both, other)).toBe(both)
})

it("serves another issuer's certificate until nobody renews it, then takes over without a gap", async () => {
  const pair = await issueLeaf(await issueAuthority(at(0)), ['a.b.svc'], at(0))
  const foreign = { ...nothing, ...pair }
  expect(await rotate(foreign, at(90))).toBe(foreign)
  const taken = await rotate(foreign, at(93))
  expect(trusts(taken.bundle, foreign.cert, 93)).toBe(true)
  expect(taken.cert).toBe(foreign.cert)
  const renewed = await rotate(taken, at(97))
  expect(trusts(taken.bundle, renewed.cert, 120)).toBe(true)
})

it('replaces garbage', async () => {
  const material = await rotate({ cert: 'x', key: 'y', bundle: 'z', authorityKey: 'w' }, at(0))
  expect(trusts(material.bundle, material.cert, 0)).toBe(true)
})

it('opens format 1 of the Secret, and refuses a later one', () => {
  const data = { 'tls.crt': 'bGVhZg==', 'tls.key': 'a2V5', 'ca.crt': 'YnVuZGxl', 'ca.key': 'c2lnbmVy' }
  const secret = (format): any => ({
    metadata: { name: 's', annotations: { 'kube-deputy.dev/certificate-format': format } },
    data,
  })
  expect(materialOf(secret('1'))).toEqual({ cert: 'leaf', key: 'key', bundle: 'bundle', authorityKey: 'signer' })
  expect(() => materialOf(secret('2'))).toThrow('unknown format "2"')
})
