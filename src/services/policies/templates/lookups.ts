import {
  type Actor,
  ApiError,
  type ApiResource,
  CacheLimitError,
  ConfigError,
  DeputyError,
  isRefusal,
  type Kind,
  type KubeObject,
  type Query,
  toError,
  UnknownKindError,
  type UntypedObject,
} from '../../../index.js'
import { ManagedCluster } from '../api.js'
import { type Asker, presenceOf } from '../served.js'

/** Where templates read from: a run's context, an account, or files. */
export type Source = Pick<Actor, 'get' | 'list' | 'resource'> & Asker

/** Whose eyes a render reads with. */
export interface LookupScope {
  readonly source: Source
  readonly cluster: string
  /** The one namespace open to the default identity. Absent under an account, which its RBAC bounds. */
  readonly confinedTo: string | undefined
  /** The distinct lists so far, each of which costs a watch. */
  readonly lists: Set<string>
}

export interface LookupQuery extends Kind {
  readonly namespace: string
  readonly name: string
  readonly selector: string
}

/** A read failed for a reason that may pass, so the replica must stay as it is. */
export class UnavailableError extends DeputyError {}

const MOST_LISTS = 500
const PERMANENT_CODES = new Set([400, 404, 405, 422])

/** Sorts a failed read: what the policy's author can act on goes into the replica, and the rest is retried. */
export function explainFailure(error: unknown, { apiVersion, kind, namespace, name, selector }: LookupQuery): Error {
  const { message } = toError(error)
  if (isRefusal(error)) {
    const query = `GroupVersion=${apiVersion}, Kind=${kind}, Namespace=${namespace}, Name=${name}`
    const advice = `ensure the client has the list and watch permissions for the query: ${query}`
    return new Error(`${message}: ${advice}${selector && `, Selector=${selector}`}`)
  }
  if (error instanceof UnknownKindError) {
    return new Error(`one or more API resources are not installed on the API server: ${message}`, { cause: error })
  }
  if (error instanceof CacheLimitError) return error
  if (error instanceof ConfigError || (error instanceof ApiError && PERMANENT_CODES.has(error.code))) return error
  return new UnavailableError(message, { cause: error })
}

async function attempt<T>(query: LookupQuery, read: Promise<T>): Promise<T> {
  try {
    return await read
  } catch (error) {
    throw explainFailure(error, query)
  }
}

/** A kind that discovery leaves out while its own path answers is a passing fault. */
async function discover({ source, confinedTo }: LookupScope, query: LookupQuery): Promise<ApiResource> {
  const kind = { apiVersion: query.apiVersion, kind: query.kind }
  try {
    return await source.resource(kind)
  } catch (error) {
    const namespace = kind.kind === ManagedCluster.kind ? undefined : (confinedTo ?? query.namespace)
    if (error instanceof UnknownKindError && (await attempt(query, presenceOf(source, kind, namespace))) === 'served')
      throw new UnavailableError(`the API server serves the kind ${kind.kind}, but does not list it yet`)
    throw explainFailure(error, query)
  }
}

/** Applies the default identity's limits, and gives the query as it is to be sent. */
async function confine(scope: LookupScope, query: LookupQuery): Promise<LookupQuery> {
  const { cluster, confinedTo } = scope
  const { apiVersion, kind, name } = query
  if (!apiVersion || !kind) throw new Error('the apiVersion and kind are required')
  if (confinedTo !== undefined && query.namespace !== '' && query.namespace !== confinedTo) {
    throw new Error(`the namespace argument is restricted to ${confinedTo}`)
  }
  const { namespaced, verbs } = await discover(scope, query)
  if (!verbs.includes('watch')) throw new Error(`the kind ${kind} (${apiVersion}) cannot be watched`)
  if (namespaced) return { ...query, namespace: confinedTo ?? query.namespace }
  const isOwnCluster = apiVersion === ManagedCluster.apiVersion && kind === ManagedCluster.kind && name === cluster
  if (confinedTo !== undefined && !isOwnCluster) {
    throw new Error(`lookup of cluster-scoped resource '${kind}/${name}' is not allowed`)
  }
  return { ...query, namespace: '' }
}

async function isNamespaced({ source }: LookupScope, query: LookupQuery): Promise<boolean> {
  return (await attempt(query, source.resource(query))).namespaced
}

function list({ source, lists }: LookupScope, query: LookupQuery, filter: Query): Promise<UntypedObject[]> {
  const { apiVersion, kind, namespace, name, selector } = query
  if (lists.add([apiVersion, kind, namespace, name, selector].join(' ')).size > MOST_LISTS) {
    throw new Error(`the template lists objects in more than ${MOST_LISTS} different ways`)
  }
  return attempt(query, source.list({ apiVersion, kind }, { ...filter, namespace: namespace || undefined }))
}

/** Under an account, an empty namespace means the one match in any. */
export async function lookUpOne<T extends KubeObject = UntypedObject>(
  scope: LookupScope,
  { apiVersion, kind }: Kind<T>,
  namespace: string,
  name: string,
): Promise<T | undefined> {
  const query = await confine(scope, { apiVersion, kind, namespace, name, selector: '' })
  // No object can have such a name, and no URL can ask for it.
  if (/^\.\.?$|[/%]/.test(name)) return undefined
  if (query.namespace === '' && (await isNamespaced(scope, query))) {
    const [found, other] = await list(scope, query, { fields: { 'metadata.name': name } })
    if (!found || !other) return found as T | undefined
    const namespaces = `${found.metadata.namespace} and ${other.metadata.namespace}`
    throw new Error(`there is a ${kind} ${name} in both ${namespaces}; give the namespace that is meant`)
  }
  return attempt(query, scope.source.get<T>({ apiVersion, kind }, { namespace: query.namespace || undefined, name }))
}

/** Sorted by namespace and name. */
export async function lookUpMany(
  scope: LookupScope,
  { apiVersion, kind }: Kind<KubeObject>,
  namespace: string,
  selector: string,
): Promise<UntypedObject[]> {
  const query = await confine(scope, { apiVersion, kind, namespace, name: '', selector })
  return list(scope, query, { labels: selector || undefined })
}
