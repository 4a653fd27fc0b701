import { randomUUID } from 'node:crypto'
import { isRecord } from '../../core/json.js'
import type { KubeObject } from '../../core/object.js'
import type { Secret } from '../../kinds/index.js'

// A template can decode, cut and hash a Secret, so searching the output for its values would miss most uses. Instead
// the policy is rendered a second time, on decoys, and whatever comes out differently is masked.

export const MASK = '<masked>'

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration'
const ENCRYPTED = '$ocm_encrypted:'

/** The same Secret with other values. */
export function decoyOf<T extends KubeObject>(secret: T): T {
  const { data, metadata } = secret as KubeObject as Secret
  const decoy = (): string => Buffer.from(`~${randomUUID()}~`).toString('base64')
  const annotations = metadata.annotations?.[LAST_APPLIED] && {
    annotations: { ...metadata.annotations, [LAST_APPLIED]: decoy() },
  }
  return {
    ...secret,
    metadata: { ...metadata, ...annotations },
    ...(data && { data: Object.fromEntries(Object.keys(data).map((key) => [key, decoy()])) }),
  }
}

function maskText(real: string, decoy: string): string {
  const harmless = decoy.split('\n')
  const masked = real.split('\n').map((line) => {
    if (harmless.includes(line)) return line
    // The name before a value helps the reader, and is safe if the decoy gave the same.
    const label = /^\s*(?:- )?[\w.-]+(?:: |=)/.exec(line)?.[0] ?? ''
    const kept = label && harmless.some((other) => other.startsWith(label)) ? label : (/^ */.exec(line)?.[0] ?? '')
    return `${kept}${line.includes(ENCRYPTED) ? ENCRYPTED : ''}${MASK}`
  })
  return masked.join('\n')
}

/** `real`, without the parts in which it differs from `decoy`. */
export function mask(real: unknown, decoy: unknown): unknown {
  if (Array.isArray(real)) return Array.isArray(decoy) ? real.map((item, i) => mask(item, decoy[i])) : MASK
  if (isRecord(real)) {
    if (!isRecord(decoy)) return MASK
    const fields = Object.entries(real)
    return Object.fromEntries(
      fields.map(([key, value]) => (Object.hasOwn(decoy, key) ? [key, mask(value, decoy[key])] : [MASK, MASK])),
    )
  }
  if (real === decoy) return real
  return typeof real === 'string' ? maskText(real, typeof decoy === 'string' ? decoy : MASK) : MASK
}

/** An error's text may quote a Secret's value, unless the decoy gave the same text. */
export function maskCause(real: string, decoy: string | undefined): string {
  if (real === decoy) return real
  const start = /^template: .*? at <.*?>: (?:error calling \w+: )?/.exec(real)?.[0] ?? ''
  return `${start}${MASK} (the cause depends on a Secret; see it with --show-secrets)`
}
