/** A request that reached the proxy. It holds no credentials. */
export interface ProxyRequest {
  readonly method: string
  /** The path and query as sent. */
  readonly uri: string
  readonly path: string
  readonly query: Readonly<Record<string, string>>
  /** An RBAC verb: `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`. */
  readonly verb: string
  /** The plural, such as `configmaps`. Absent for discovery and other non-resource requests. */
  readonly resource: string | undefined
  readonly subresource: string | undefined
  readonly namespace: string | undefined
  /** From the path, or from a `metadata.name` field selector. */
  readonly name: string | undefined
  /** `admin`, or what a service account's token claims: `system:serviceaccount:team-a:deployer`. */
  readonly user: string | undefined
  /** The status that the client was sent, once it has been. */
  readonly code: number | undefined
}

/** A test of a request, or the fields that it must have. */
export type RequestMatcher =
  | ((request: ProxyRequest) => boolean)
  | Partial<Pick<ProxyRequest, 'method' | 'path' | 'verb' | 'resource' | 'subresource' | 'namespace' | 'name' | 'user'>>

export function matches(matcher: RequestMatcher | undefined, request: ProxyRequest): boolean {
  if (typeof matcher === 'function') return matcher(request)
  return Object.entries(matcher ?? {}).every(([field, value]) => request[field as keyof ProxyRequest] === value)
}

export function describeRequest(method: string, uri: string, user: string | undefined): ProxyRequest {
  const path = uri.split('?', 1)[0] ?? ''
  const query = Object.fromEntries(new URLSearchParams(uri.slice(path.length)))
  const [root, ...rest] = path.split('/').slice(1).map(decode)
  const parts = root === 'api' ? rest.slice(1) : root === 'apis' ? rest.slice(2) : []
  const isNamespaced = parts[0] === 'namespaces' && parts.length > 2 && !['status', 'finalize'].includes(parts[2] ?? '')
  const [resource, name, subresource] = isNamespaced ? parts.slice(2) : parts
  const collectionVerb = ['1', 'true'].includes(query.watch ?? '') ? 'watch' : 'list'
  const verbs: Record<string, string> = {
    GET: name ? 'get' : collectionVerb,
    POST: 'create',
    PUT: 'update',
    DELETE: name ? 'delete' : 'deletecollection',
  }
  return {
    method,
    uri,
    path,
    query,
    verb: (resource && verbs[method]) || method.toLowerCase(),
    resource,
    subresource,
    namespace: isNamespaced ? parts[1] : undefined,
    name: name ?? /(?:^|,)metadata\.name==?([^,]+)/.exec(query.fieldSelector ?? '')?.[1],
    user,
    code: undefined,
  }
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment)
  } catch {
    return segment
  }
}

export function userOf(authorization: string | undefined, adminToken: string): string | undefined {
  if (authorization === `Bearer ${adminToken}`) return 'admin'
  try {
    const claims = Buffer.from(authorization?.split('.')[1] ?? '', 'base64url').toString()
    return (JSON.parse(claims) as { sub?: string }).sub
  } catch {
    return undefined
  }
}
