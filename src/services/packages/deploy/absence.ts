// Discovery can lack a kind whose objects exist: a server may be starting, an aggregated API may be down, and a CRD may
// serve no version. So a kind has gone only if every other way to ask agrees.
import { type ApiResource, getOrInsert, hasCode, isBuiltIn, type KubeObject, UnknownKindError } from '../../../index.js'
import { PackageError } from '../errors.js'
import { groupKind, groupOf, type ObjectRef, usualPluralOf } from './objects.js'
import type { Target } from './target.js'

/** Tried beside the recorded version, which the kind may have left behind. */
const USUAL_VERSIONS = ['v1', 'v1beta1', 'v1alpha1']

/** A kind is not served, and has not provably gone. */
export class UncertainKindError extends PackageError {}

export function apiPath(apiVersion: string, ...segments: string[]): string {
  const root = apiVersion.includes('/') ? 'apis' : 'api'
  return `/${[root, ...apiVersion.split('/'), ...segments].map(encodeURIComponent).join('/')}`
}

/** Whether an error is that of an aggregated API which is down, and which the App says to ignore. */
export function passesOver({ onFailingApi }: Target, apiVersion: string, error: unknown): boolean {
  const isFailing =
    hasCode(error, 503) &&
    /^service unavailable|unable to handle the request|error trying to reach service/i.test(error.message)
  if (!onFailingApi || !isFailing || isBuiltIn({ apiVersion, kind: '' })) return false
  onFailingApi(apiVersion)
  return true
}

/** Whether a path has a handler. A refusal tells nothing, as the rights to a kind often go with its CRD. */
async function isHandled(target: Target, path: string): Promise<boolean> {
  try {
    await target.request({ path })
    return true
  } catch (error) {
    if (!hasCode(error, 403, 404)) throw error
    // A handler names the object that it misses.
    return error.reason === 'NotFound' && error.message.endsWith('" not found')
  }
}

async function isDefined(target: Target, name: string): Promise<boolean> {
  try {
    await target.request({ path: apiPath('apiextensions.k8s.io/v1', 'customresourcedefinitions', name) })
    return true
  } catch (error) {
    if (!hasCode(error, 403, 404)) throw error
    return false
  }
}

/** For a kind that the discovery of a ready server lacks. */
async function assertKindGone(target: Target, ref: ObjectRef): Promise<void> {
  const { namespace, name, plural = usualPluralOf(ref.kind) } = ref
  const group = groupOf(ref)
  const scope = namespace ? ['namespaces', namespace] : []
  const others = group ? USUAL_VERSIONS.map((version) => `${group}/${version}`) : []
  let exists = group !== '' && (await isDefined(target, `${plural}.${group}`))
  for (const apiVersion of new Set([ref.apiVersion, ...others])) {
    if (exists) break
    try {
      // An aggregated API that is down says so here, even to an account without rights.
      await isHandled(target, apiPath(apiVersion))
      exists = await isHandled(target, apiPath(apiVersion, ...scope, plural, name))
    } catch (error) {
      if (passesOver(target, apiVersion, error)) return
      throw new UncertainKindError(`the API ${apiVersion} is unavailable`, { cause: error })
    }
  }
  if (exists)
    throw new UncertainKindError(`the kind ${groupKind(ref)} exists, but the server does not list it at present`)
}

/** The kinds that the target serves. Throws rather than leave out that of an `expected` object, unless it has gone. */
export async function servedKinds(target: Target, expected: readonly ObjectRef[]): Promise<ApiResource[]> {
  const served = await target.discovery.resources({ signal: target.signal })
  const known = new Set(served.map(groupKind))
  const missing = expected.filter((ref) => !known.has(groupKind(ref)))
  for (const ref of new Map(missing.map((each) => [`${groupKind(each)} ${!each.namespace}`, each])).values()) {
    await assertKindGone(target, ref)
  }
  return served
}

/** Resolves to `undefined` only on proof that the object has gone. */
export type Finder = (ref: ObjectRef) => Promise<KubeObject | undefined>

/** Reads objects from the server, under whichever version their kinds have now. Make one for each pass. */
export function createFinder(target: Target): Finder {
  const moved = new Map<string, Promise<string | undefined>>()
  return async (ref) => {
    const key = `${ref.apiVersion} ${ref.kind}`
    try {
      if (!moved.has(key)) return await target.read(ref)
    } catch (error) {
      if (passesOver(target, ref.apiVersion, error)) return undefined
      if (!(error instanceof UnknownKindError) && !hasCode(error, 404)) throw error
    }
    const apiVersion = await getOrInsert(moved, key, async () => {
      return (await servedKinds(target, [ref])).find((kind) => groupKind(kind) === groupKind(ref))?.apiVersion
    })
    return apiVersion === undefined ? undefined : target.read({ ...ref, apiVersion })
  }
}
