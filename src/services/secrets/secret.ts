// The Secret that an object controls.
import { hasCode, jsonEqual, type KubeObject, type RunContext, TerminalError, withSecretData } from '../../index.js'
import { Secret } from '../../kinds/index.js'
import type { Texts } from './kinds.js'

export interface Content {
  readonly metadata: { readonly labels?: Texts | undefined; readonly annotations?: Texts | undefined }
  readonly type: string
  /** In base64. */
  readonly data: Texts
}

/** The most that the API server stores in one Secret. */
export const SECRET_BYTES = 2 ** 20
/** The field manager of secretgen-controller, which is its program's name. */
const PREDECESSOR = 'secretgen-controller'

export const toBase64 = (text: string): string => Buffer.from(text).toString('base64')

export const dataOf = (secret: Secret): Texts => withSecretData(secret).data ?? {}

export function mapValues(texts: Texts | undefined, map: (value: string, key: string) => string): Texts {
  return Object.fromEntries(Object.entries(texts ?? {}).map(([key, value]) => [key, map(value, key)]))
}

export function tooLarge(): TerminalError {
  return new TerminalError('the result is over 1 MiB, which is the most that a Secret holds')
}

export function isControlledBy({ metadata }: Secret, owner: KubeObject): boolean {
  return metadata.ownerReferences?.some(({ controller, uid }) => controller && uid === owner.metadata.uid) ?? false
}

export function hasData(stored: Secret, { type, data }: Content): boolean {
  return stored.type === type && jsonEqual(dataOf(stored), data)
}

export function checked(content: Content): Content {
  // Kubernetes would fill it with the token of whichever account an annotation names.
  if (content.type === 'kubernetes.io/service-account-token')
    throw new TerminalError(`a Secret of the type ${content.type} is never written`)
  const bytes = Object.values(content.data).reduce((sum, value) => sum + Buffer.byteLength(value, 'base64'), 0)
  if (bytes > SECRET_BYTES) throw tooLarge()
  return content
}

/** For a write's `catch`. The server's own message quotes what it refuses, which may come from a Secret. */
export function withoutValues(error: unknown): never {
  if (!hasCode(error, 400, 413, 422)) throw error
  const faults = error.causes.flatMap(({ field, message = '' }) => (field ? `${field}: ${message.split(':')[0]}` : []))
  const why = [...new Set(faults)].join('; ') || `${error.code} ${error.reason}`
  // What names no field comes from a webhook or a policy, and may pass.
  throw new (faults.length > 0 ? TerminalError : Error)(`the API server refuses the Secret (${why})`)
}

/** Brings the Secret to this content, unless it has changed since it was read as `stored`. */
export async function writeSecret(
  ctx: RunContext,
  owner: KubeObject,
  stored: Secret | undefined,
  content: Content,
): Promise<void> {
  const { labels = {}, annotations = {} } = content.metadata
  if (stored && isControlledBy(stored, owner) && hasData(stored, content)) {
    // An apply would record a new field manager, and so rewrite all that secretgen-controller has made.
    const { metadata } = stored
    if (jsonEqual(metadata.labels ?? {}, labels) && jsonEqual(metadata.annotations ?? {}, annotations)) return
  }
  const { namespace, name } = owner.metadata
  const controller = stored?.metadata.ownerReferences?.find((reference) => reference.controller)
  if (stored && (controller?.kind !== owner.kind || controller.name !== name))
    throw new TerminalError(`the Secret ${name} was not made by this ${owner.kind}, and is left as it is`)

  const apply = (over: Secret | undefined, recreate?: 'if-immutable'): Promise<Secret> => {
    const metadata = { ...content.metadata, namespace, name, resourceVersion: over?.metadata.resourceVersion }
    const options = { owner, takeOver: [PREDECESSOR], recreate }
    return ctx.apply(Secret, { ...checked(content), metadata }, options).catch(withoutValues)
  }
  // A new type takes a new Secret. The second apply removes the digest of its data, which `recreate` puts on it.
  const written = await apply(stored && stored.type !== content.type ? await apply(stored, 'if-immutable') : stored)
  // An apply leaves the keys that somebody else has added.
  const strays = Object.keys(dataOf(written)).filter((key) => !Object.hasOwn(content.data, key))
  if (strays.length === 0) return
  const data = Object.fromEntries(strays.map((key) => [key, null]))
  await ctx.patch(
    Secret,
    { namespace, name },
    { metadata: { resourceVersion: written.metadata.resourceVersion }, data },
  )
}
