// An App's Helm output, kept where the next process finds it. It holds Secrets, some from beyond the App's namespace,
// so it is encrypted under a key in the controller's own. It lies in ConfigMaps that the App owns, and goes with it.
import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto'
import { promisify } from 'node:util'
import { gunzip, gzip } from 'node:zlib'
import {
  type Client,
  decideDeletion,
  exceededQuota,
  getOrInsert,
  hasCode,
  type KubeObject,
  type ObjectMeta,
  type RunContext,
  toError,
  parseExactly,
  stringifyExactly,
} from '../../../index.js'
import { ConfigMap, Secret } from '../../../kinds/index.js'
import { PackageError } from '../errors.js'
import { App } from '../kinds.js'
import { LIMITS, sizeText } from '../limits.js'
import type { Release } from '../render/helm/index.js'
import { type Room, roomFor } from '../step.js'

const KEY_SECRET = 'deputy-packages-render-key'
const LABEL = 'packages.kube-deputy.dev/render-of'
const VERSION = 1
const [KEY_BYTES, NONCE_BYTES, TAG_BYTES] = [32, 12, 16]
/** A ConfigMap takes 1 MiB. */
const PART_BYTES = 768 * 1024

export const isStoredRender = ({ metadata }: KubeObject): boolean => metadata.labels?.[LABEL] !== undefined

export interface StoredRender {
  /** Higher in each successor, since a crash can leave two. */
  readonly sequence: number
  readonly releases: readonly Release[]
}

/** The version, a nonce, AES-256-GCM's tag, and gzipped JSON. It opens only for the App of this UID. */
export async function seal(render: StoredRender, key: Buffer, uid: string): Promise<Buffer> {
  const nonce = randomBytes(NONCE_BYTES)
  const cipher = createCipheriv('aes-256-gcm', key, nonce).setAAD(Buffer.from(uid))
  const body = [cipher.update(await promisify(gzip)(stringifyExactly(render))), cipher.final()]
  return Buffer.concat([Buffer.of(VERSION), nonce, cipher.getAuthTag(), ...body])
}

/** `undefined` for anything that was not sealed whole, with this key, for this App. */
export async function unseal(sealed: Buffer, key: Buffer, uid: string, room?: Room): Promise<StoredRender | undefined> {
  const [tagAt, bodyAt] = [1 + NONCE_BYTES, 1 + NONCE_BYTES + TAG_BYTES]
  let zipped: Buffer
  try {
    if (sealed[0] !== VERSION) return undefined
    const cipher = createDecipheriv('aes-256-gcm', key, sealed.subarray(1, tagAt), { authTagLength: TAG_BYTES })
    cipher.setAAD(Buffer.from(uid)).setAuthTag(sealed.subarray(tagAt, bodyAt))
    zipped = Buffer.concat([cipher.update(sealed.subarray(bodyAt)), cipher.final()])
  } catch {
    return undefined
  }
  // gzip ends with the size of what it holds.
  await roomFor(room, 'outputBytes', zipped.readUInt32LE(zipped.length - 4))
  return parseExactly((await promisify(gunzip)(zipped)).toString()) as StoredRender
}

/** Gives the controller's key, which the first replica that needs it makes. */
export type ReadKey = (signal: AbortSignal) => Promise<Buffer>

export function keyIn(client: Client, namespace: string): ReadKey {
  const metadata = { namespace, name: KEY_SECRET }
  return async function read(signal): Promise<Buffer> {
    const data = { key: randomBytes(KEY_BYTES).toString('base64') }
    const secret =
      (await client.get(Secret, metadata, { signal })) ??
      (await client.create(Secret, { metadata, immutable: true, data }, { signal }).catch((error: unknown) => {
        if (!hasCode(error, 409)) throw error
        return client.get(Secret, metadata, { signal })
      }))
    const key = Buffer.from(secret?.data?.key ?? '', 'base64')
    if (key.length === KEY_BYTES) return key
    throw new PackageError(`the Secret ${namespace}/${KEY_SECRET} holds no key; delete it, and another is made`)
  }
}

export interface RenderStore {
  readonly releases: readonly Release[] | undefined
  /** Replaces them. Resolves to a note if they cannot be stored. */
  save(releases: readonly Release[], signal: AbortSignal): Promise<string | undefined>
}

export async function openStore(app: ObjectMeta, ctx: RunContext, readKey: ReadKey, room: Room): Promise<RenderStore> {
  const { namespace, name, uid } = app
  const stored: ObjectMeta[] = []
  const parts = new Map<string, Buffer[]>()
  let bytes = 0
  await ctx.scan(
    ConfigMap,
    { namespace, labels: { [LABEL]: uid }, signal: room.signal },
    ({ metadata, binaryData }) => {
      const [, id, index] = /^deputy-render-(\w+)-(\d\d?)$/.exec(metadata.name) ?? []
      if (!id || !metadata.ownerReferences?.some((owner) => owner.uid === uid)) return
      const part = Buffer.from(binaryData?.sealed ?? '', 'base64')
      if ((bytes += Math.max(part.length, PART_BYTES / 8)) > 3 * LIMITS.storedRenderBytes) return
      getOrInsert(parts, id, (): Buffer[] => [])[Number(index)] = part
      stored.push(metadata)
    },
  )

  let refusal: string | undefined
  const orNote = (error: unknown): undefined => {
    if (!exceededQuota(error)) throw error
    refusal = toError(error).message
  }
  const key = await readKey(room.signal)
  let latest: StoredRender | undefined
  for (const each of parts.values()) {
    const render = await unseal(Buffer.concat(each.filter(Boolean)), key, uid, room)
    if (render && render.sequence > (latest?.sequence ?? 0)) latest = render
  }

  async function write(sealed: Buffer, signal: AbortSignal): Promise<void> {
    if (sealed.length > LIMITS.storedRenderBytes) {
      return void (refusal = `it takes more than the limit of ${sizeText(LIMITS.storedRenderBytes)} when compressed`)
    }
    const id = randomBytes(8).toString('hex')
    const ownerReferences = [{ apiVersion: App.apiVersion, kind: App.kind, name, uid }]
    for (let index = 0; index * PART_BYTES < sealed.length; index++) {
      const metadata = { namespace, name: `deputy-render-${id}-${index}`, labels: { [LABEL]: uid }, ownerReferences }
      const binaryData = { sealed: sealed.toString('base64', index * PART_BYTES, (index + 1) * PART_BYTES) }
      await ctx.create(ConfigMap, { metadata, immutable: true, binaryData }, { signal })
    }
  }

  return {
    releases: latest?.releases,
    async save(releases, signal) {
      const contentOf = (list: readonly Release[] = []): string =>
        stringifyExactly(list.map(({ inputs, capabilities, documents }) => [inputs, capabilities, documents]))
      if (contentOf(releases) === contentOf(latest?.releases)) return undefined
      await write(await seal({ sequence: (latest?.sequence ?? 0) + 1, releases }, key, uid), signal).catch(orNote)
      // They go even if there is no successor, since they would pass for what is deployed.
      for (const metadata of stored) {
        // Each was found by its name, its label and its owner, and holds nothing but output that is now superseded.
        const verdict = decideDeletion({ uid: metadata.uid }, { ours: true, unwanted: true, alone: true })
        if (verdict.type === 'delete') await ctx.delete(ConfigMap, metadata, { ...verdict.preconditions, signal })
      }
      return (
        refusal && `Helm's output is not stored, so a restart recovers generated values from the cluster: ${refusal}`
      )
    },
  }
}
