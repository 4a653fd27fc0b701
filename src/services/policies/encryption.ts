import { createCipheriv, randomBytes } from 'node:crypto'
import type { Draft } from '../../index.js'
import type { Secret } from '../../kinds/index.js'
import { CLUSTER_GROUP, parseTime, POLICY_GROUP, timeText } from './api.js'

export const KEY_SECRET = 'policy-encryption-key'
export const LAST_ROTATED = `${POLICY_GROUP}/last-rotated`
const BACKUP_LABEL = `${CLUSTER_GROUP}/backup`
const DISABLE_ROTATION = `${POLICY_GROUP}/disable-rotation`

/** As the agents find it in a definition. */
export const CIPHERTEXT = /\$ocm_encrypted:[A-Za-z\d+/=]+/g

export interface Cipher {
  readonly key: Uint8Array
  /** In base64, as annotated. */
  readonly iv: string
}

/** The form that the agents decrypt: AES-CBC with PKCS#7 padding. */
export function encrypt({ key, iv }: Cipher, value: string | Uint8Array): string {
  if (value.length === 0) return ''
  const cipher = createCipheriv(`aes-${key.length * 8}-cbc`, key, Buffer.from(iv, 'base64'))
  return `$ocm_encrypted:${Buffer.concat([cipher.update(value), cipher.final()]).toString('base64')}`
}

/** The first candidate that is 16 bytes of base64, else a new one. */
export function chooseIv(...candidates: (string | undefined)[]): string {
  return candidates.find((iv) => /^[A-Za-z0-9+/]{22}==$/.test(iv ?? '')) ?? randomBytes(16).toString('base64')
}

/** Gives `undefined` unless it has one of AES's sizes. */
export function decodeKey(base64: string | undefined): Uint8Array | undefined {
  const key = Buffer.from(base64 ?? '', 'base64')
  return [16, 24, 32].includes(key.length) ? key : undefined
}

const newKey = (): string => randomBytes(32).toString('base64')

export function newKeySecret(cluster: string, now: number): Draft<Secret> {
  const labels = { [BACKUP_LABEL]: 'policy' }
  return {
    metadata: { namespace: cluster, name: KEY_SECRET, labels, annotations: { [LAST_ROTATED]: timeText(now) } },
    data: { key: newKey() },
  }
}

const LONGEST_KEPT = 256

/** As much of a key Secret as `planKey` judges. Any tenant can store one of a megabyte, so long values are replaced. */
export function summarizeKey({ metadata, data }: Secret): Pick<Secret, 'data'> & Pick<Draft<Secret>, 'metadata'> {
  const kept = (values: Readonly<Record<string, string>> = {}, ...names: string[]): Record<string, string> =>
    Object.fromEntries(
      Object.entries(values)
        .filter(([name]) => names.includes(name))
        .map(([name, value]) => [name, value.length > LONGEST_KEPT ? 'overlong' : value]),
    )
  const annotations = kept(metadata.annotations, LAST_ROTATED, DISABLE_ROTATION)
  return {
    metadata: { annotations, labels: kept(metadata.labels, BACKUP_LABEL) },
    data: kept(data, 'key', 'previousKey'),
  }
}

export type KeyPlan =
  /** Someone else manages this key. */
  | { readonly action: 'none' }
  /** Nothing shows that a propagator made it, or was told to look after it. */
  | { readonly action: 'foreign' }
  | { readonly action: 'wait'; readonly dueInMs: number }
  | { readonly action: 'rotate' | 'repair'; readonly secret: Secret; readonly dueInMs: number }

/** What a key Secret needs now, and when it is next due. */
export function planKey(secret: Secret, periodMs: number, now: number): KeyPlan {
  const { metadata, data = {} } = secret
  if (metadata.annotations?.[DISABLE_ROTATION]?.toLowerCase() === 'true') return { action: 'none' }
  const rotated = metadata.annotations?.[LAST_ROTATED]
  if (rotated === undefined && metadata.labels?.[BACKUP_LABEL] !== 'policy') return { action: 'foreign' }
  const dueInMs = parseTime(rotated ?? '') + periodMs - now
  const current = decodeKey(data.key) ? data.key : undefined
  if (!(dueInMs > 0) || !current) {
    const annotations = { ...metadata.annotations, [LAST_ROTATED]: timeText(now) }
    const next = { ...data, key: newKey(), previousKey: current ?? '' }
    return {
      action: 'rotate',
      secret: { ...secret, metadata: { ...metadata, annotations }, data: next },
      dueInMs: periodMs,
    }
  }
  if (!data.previousKey || decodeKey(data.previousKey)) return { action: 'wait', dueInMs }
  return { action: 'repair', secret: { ...secret, data: { ...data, previousKey: '' } }, dueInMs }
}
