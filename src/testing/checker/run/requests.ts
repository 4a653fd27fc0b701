import type { ApiResource } from '../../../client/index.js'
import { type KubeObject, splitApiVersion } from '../../../core/object.js'
import type { ProxyRequest } from '../../proxy/request.js'
import { nameWithin } from '../compare/normalize.js'

/** They leave no state that a controller's result consists of. */
const INCIDENTAL = /^(?:events|leases|\w+reviews)$/
const WRITING = new Set(['create', 'update', 'patch', 'delete', 'deletecollection'])

/** Says which kind a request is for. */
export class Kinds {
  private readonly byPath = new Map<string, ApiResource>()

  constructor(resources: readonly ApiResource[]) {
    // Within a group, the preferred version comes first.
    for (const resource of resources.toReversed())
      this.byPath.set(`${splitApiVersion(resource.apiVersion).group} ${resource.plural}`, resource)
  }

  get all(): ApiResource[] {
    return [...this.byPath.values()]
  }

  of({ path, resource }: ProxyRequest): ApiResource | undefined {
    const [, root, group] = path.split('/')
    return this.byPath.get(`${root === 'apis' ? group : ''} ${resource}`)
  }

  /** The kind that the request changes, if it changes anything of note. */
  writtenBy(request: ProxyRequest): ApiResource | undefined {
    const { verb, resource = '', subresource, query } = request
    const isIncidental = INCIDENTAL.test(resource) || subresource === 'token' || query.dryRun !== undefined
    return WRITING.has(verb) && !isIncidental ? this.of(request) : undefined
  }
}

function createdName(body: Buffer): string {
  try {
    const { name, generateName = '' } = (JSON.parse(body.toString()) as KubeObject).metadata
    return name ?? `${generateName}*`
  } catch {
    return '*'
  }
}

/** Such as `patch Database a/status`. */
export function writeText(request: ProxyRequest, body: Buffer, kind: string, own: string): string {
  const { verb, namespace, name = createdName(body), subresource } = request
  return `${verb} ${kind} ${nameWithin(own, { namespace, name })}${subresource ? `/${subresource}` : ''}`
}
