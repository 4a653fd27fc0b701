import type { CertificatePair } from './types.js'
import { covers, hostsOf, lifeUsed, readBundle, tryReadLeaf } from './x509.js'

const RENEW_AT = 2 / 3
/** Later than cert-manager and the kubelet renew, so that a certificate that they look after is never taken over. */
const TAKE_OVER_AT = 0.92
const LAST_CHANCE_AT = 0.96
const AUTHORITY_LIFETIMES = 10

/** A certificate Secret's contents, as PEM. Whatever is missing is empty. */
export interface Material extends CertificatePair {
  /** Everything that clients should trust. The CA that signs comes first. */
  readonly bundle: string
  /** That CA's key. It is empty in a Secret that someone else issued. */
  readonly authorityKey: string
}

export interface Circumstances {
  readonly now: number
  readonly lifetimeMs: number
  /** The API server calls the first. */
  readonly hosts: readonly string[]
  /** Whether every registration already holds the stored bundle. */
  readonly published: boolean
}

/**
 * What the Secret should hold now, which is `stored` itself if nothing is due. A new CA joins the bundle a tenth of a
 * lifetime before it signs anything, and the old one stays until it expires, so replicas may switch in any order.
 */
export async function rotate(
  stored: Material,
  { now, lifetimeMs, hosts, published }: Circumstances,
): Promise<Material> {
  const leaf = tryReadLeaf(stored)
  const used = leaf ? lifeUsed(leaf, now) : Infinity
  const foreign = stored.authorityKey === ''
  if (foreign && leaf && covers(leaf, hosts[0] ?? '') && used < TAKE_OVER_AT) return stored

  const listed = readBundle(stored.bundle)
  const trusted = listed.filter((certificate) => lifeUsed(certificate, now) < 1)
  // A foreign certificate may have come without its CA. Go trusts a leaf that is itself in the bundle.
  if (foreign && leaf && used < 1) trusted.push(leaf)
  const signer = tryReadLeaf({ cert: stored.bundle, key: stored.authorityKey })
  const signerIsDue = !signer || lifeUsed(signer, now) >= RENEW_AT
  const signerIsKnown =
    !signerIsDue &&
    (leaf?.verify(signer.publicKey) || (published && now - Date.parse(signer.validFrom) >= lifetimeMs / 10))
  // Another issuer's certificate need only carry the name that is called, so that it can see out the change of CA.
  const ours = !foreign && leaf && !listed.some((certificate) => certificate.raw.equals(leaf.raw))
  const lacksHosts = leaf !== undefined && !(ours ? hosts : hosts.slice(0, 1)).every((host) => covers(leaf, host))
  const leafIsDue = lacksHosts || used >= (signerIsKnown ? RENEW_AT : LAST_CHANCE_AT)
  if (!signerIsDue && !leafIsDue && trusted.length === listed.length) return stored

  const { issueAuthority, issueLeaf } = await import('./issue.js')
  const fresh = signerIsDue ? await issueAuthority({ now, lifetimeMs: lifetimeMs * AUTHORITY_LIFETIMES }) : undefined
  const bundle = (fresh?.cert ?? '') + trusted.map((certificate) => certificate.toString()).join('')
  const authorityKey = fresh?.key ?? stored.authorityKey
  if (!leafIsDue) return { ...stored, bundle, authorityKey }
  // Keeping the old names stops replicas with different settings from overwriting each other for ever.
  const names = new Set([...hosts, ...(lacksHosts && ours ? hostsOf(leaf) : [])])
  const authority = { cert: readBundle(bundle)[0]?.toString() ?? '', key: authorityKey }
  return { ...(await issueLeaf(authority, [...names], { now, lifetimeMs })), bundle, authorityKey }
}
