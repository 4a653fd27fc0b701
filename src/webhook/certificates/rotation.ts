import type { X509Certificate } from 'node:crypto'
import type { CertificatePair } from './types.js'
import { AUTHORITY_NAME, covers, hostsOf, lifeUsed, readBundle, tryReadLeaf } from './x509.js'

const RENEW_AT = 2 / 3
/** Later than cert-manager and the kubelet renew, so that a certificate that they look after is never taken over. */
const TAKE_OVER_AT = 0.92
const LAST_CHANCE_AT = 0.96
const AUTHORITY_LIFETIMES = 10
/** Clocks differ a little. Another issuer gets longer, since taking its Secret over cannot be undone. */
const EARLY_MS = { own: 5000, foreign: 600_000 }

/** A certificate Secret's contents, as PEM. Whatever is missing is empty. */
export interface Material extends CertificatePair {
  /** Everything that clients should trust. The CA that signs comes first. */
  readonly bundle: string
  /** That CA's key. It is empty in a Secret that someone else issued. */
  readonly authorityKey: string
}

export interface Circumstances {
  readonly now: number
  /** By the API server's clock, which is the one that certificates are checked against. Default: `now`. */
  readonly serverNow?: number | undefined
  readonly lifetimeMs: number
  /** The API server calls the first. */
  readonly hosts: readonly string[]
  /** Whether every registration already holds the stored bundle. */
  readonly published: boolean
}

/** The stored certificates that are not valid yet, as those from a replica whose clock is ahead are. */
export function prematureIn({ cert, bundle, authorityKey }: Material, serverNow: number): X509Certificate[] {
  const earlyMs = authorityKey === '' ? EARLY_MS.foreign : EARLY_MS.own
  const used = authorityKey === '' ? readBundle(cert).slice(0, 1) : readBundle(cert + bundle)
  return used.filter(({ validFrom }) => Date.parse(validFrom) > serverNow + earlyMs)
}

/** Whether a Secret holds somebody else's live key, for names that have nothing to do with this server. */
export function isUnrelated(stored: Material, hosts: readonly string[], now: number): boolean {
  const leaf = stored.authorityKey === '' ? tryReadLeaf(stored) : undefined
  return leaf !== undefined && lifeUsed(leaf, now) < 1 && !hosts.some((host) => covers(leaf, host))
}

/** A bundle, followed by the CAs of ours that are published and that it lacks. */
export function withFormerAuthorities(bundle: string, published: readonly string[]): string {
  const present = new Set(readBundle(bundle).map(String))
  const ours = readBundle(published.join('')).filter(({ subject }) => subject.startsWith(`CN=${AUTHORITY_NAME} `))
  return bundle + [...new Set(ours.map(String))].filter((text) => !present.has(text)).join('')
}

/**
 * What the Secret should hold now, which is `stored` itself if nothing is due. A new CA joins the bundle a tenth of a
 * lifetime before it signs anything, and the old one stays until it expires, so replicas may switch in any order.
 */
export async function rotate(
  stored: Material,
  { now, serverNow = now, lifetimeMs, hosts, published }: Circumstances,
): Promise<Material> {
  const premature = prematureIn(stored, serverNow)
  const unlessPremature = (certificate: X509Certificate | undefined): X509Certificate | undefined =>
    premature.some(({ raw }) => certificate?.raw.equals(raw)) ? undefined : certificate
  const leaf = unlessPremature(tryReadLeaf(stored))
  const used = leaf ? lifeUsed(leaf, now) : Infinity
  const foreign = stored.authorityKey === ''
  if (foreign && leaf && covers(leaf, hosts[0] ?? '') && used < TAKE_OVER_AT) return stored

  const listed = readBundle(stored.bundle)
  const trusted = listed.filter((certificate) => unlessPremature(certificate) && lifeUsed(certificate, now) < 1)
  // A foreign certificate may have come without its CA. Go trusts a leaf that is itself in the bundle.
  if (foreign && leaf && used < 1) trusted.push(leaf)
  const signer = unlessPremature(tryReadLeaf({ cert: stored.bundle, key: stored.authorityKey }))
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
  const fresh = signerIsDue
    ? await issueAuthority({ now, serverNow, lifetimeMs: lifetimeMs * AUTHORITY_LIFETIMES })
    : undefined
  const bundle = (fresh?.cert ?? '') + trusted.map((certificate) => certificate.toString()).join('')
  const authorityKey = fresh?.key ?? stored.authorityKey
  if (!leafIsDue) return { ...stored, bundle, authorityKey }
  // Keeping the old names stops replicas with different settings from overwriting each other for ever.
  const names = new Set([...hosts, ...(lacksHosts && ours ? hostsOf(leaf) : [])])
  const authority = { cert: readBundle(bundle)[0]?.toString() ?? '', key: authorityKey }
  return { ...(await issueLeaf(authority, [...names], { now, serverNow, lifetimeMs })), bundle, authorityKey }
}
