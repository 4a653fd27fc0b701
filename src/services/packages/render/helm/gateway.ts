import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import { getOrInsert, type KubeObject, stringifyExactly } from '../../../../index.js'
import { PackageError } from '../../errors.js'
import type { Lookups } from './lookups.js'

/** What a chart sees as `.Capabilities`. */
export interface Capabilities {
  readonly version: { readonly gitVersion: string; readonly major: string; readonly minor: string }
  /** Such as `apps/v1`, or `apps/v1/Deployment`. */
  readonly apis: readonly string[]
}

export interface Gateway {
  readonly capabilities: Capabilities
  readonly lookups: Lookups
  /** The objects that are to seem absent. */
  readonly hides: (object: KubeObject) => boolean
}

const DISCOVERY = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList'
const status = (code: number, reason: string): object => ({ apiVersion: 'v1', kind: 'Status', code, reason })

/**
 * Runs `work` with the URL of a short-lived stand-in for an API server, so that Helm gets answers to `lookup` and never
 * a credential or an address. It can only get and list objects. A lookup that fails ends `work` with that failure.
 */
export async function withGateway<T>(gateway: Gateway, work: (url: string) => Promise<T>): Promise<T> {
  // Other processes can reach loopback too.
  const prefix = `/${randomUUID()}`
  const answer = answersOf(gateway)
  let failure: unknown

  async function respond({ method, url = '', headers }: IncomingMessage): Promise<[number, object, string?]> {
    if (!url.startsWith(`${prefix}/`)) return [401, status(401, 'Unauthorized')]
    try {
      if (method !== 'GET') throw new PackageError(`Helm tried to ${method}, and may only read`)
      const path = url.slice(prefix.length + 1).replace(/\?.*/, '')
      const isIndex = /^apis?$/.test(path) && headers.accept?.includes('apidiscovery')
      if (isIndex) return [200, indexOf(gateway.capabilities, path === 'api'), DISCOVERY]
      const body = path === 'version' ? gateway.capabilities.version : await answer(path.split('/'))
      return body ? [200, body] : [404, status(404, 'NotFound')]
    } catch (error) {
      failure ??= error
      return [500, status(500, 'InternalError')]
    }
  }

  const server = createServer((incoming, outgoing) => {
    void respond(incoming).then(([code, body, type = 'application/json']) =>
      outgoing.writeHead(code, { 'content-type': type }).end(stringifyExactly(body)),
    )
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  try {
    const result = await work(`http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`)
    if (failure) throw failure
    return result
  } catch (error) {
    throw failure ?? error
  } finally {
    server.close()
    server.closeAllConnections()
  }
}

/** A lookup asks for its API version's kinds, and then for the objects. */
function answersOf({ lookups, hides }: Gateway): (segments: string[]) => Promise<object | undefined> {
  /** Set while the next request is for a kind that was not among those just listed. */
  let listed: string | undefined
  return async ([root, ...segments]) => {
    const rest = segments.map(decodeURIComponent)
    const apiVersion = rest.splice(0, root === 'api' ? 1 : 2).join('/')
    const previous = listed
    listed = undefined
    // For a kind that it did not find, Helm asks for the bare name, with neither version nor resource.
    if (previous !== undefined && rest.length === 0) return lookups.missKind(previous).then(() => undefined)
    const kinds = await lookups.kindsIn(apiVersion)
    if (rest.length === 0) {
      listed = apiVersion
      return { apiVersion: 'v1', kind: 'APIResourceList', groupVersion: apiVersion, resources: kinds }
    }
    const namespace = rest[0] === 'namespaces' && rest.length > 2 ? rest.splice(0, 2)[1] : undefined
    const [plural, name, ...more] = rest
    const { kind, namespaced } = kinds.find((served) => served.name === plural) ?? {}
    if (!kind || more.length > 0) throw new PackageError(`a lookup can only get or list the objects of ${apiVersion}`)
    if (name && namespaced && !namespace) return undefined
    const items = (await lookups.find({ apiVersion, kind, namespace, name })).filter((object) => !hides(object))
    return name ? items[0] : { apiVersion, kind: `${kind}List`, metadata: {}, items }
  }
}

/** Helm 4 takes its capabilities from discovery once it has a server, whatever its flags say. */
function indexOf({ apis }: Capabilities, isCore: boolean): object {
  const groups = new Map<string, Map<string, object[]>>()
  for (const api of apis) {
    const parts = api.split('/')
    const kind = parts.length > 1 && /^[A-Z]/.test(parts.at(-1) ?? '') ? parts.pop() : undefined
    const [version = '', group] = [parts.pop(), parts.join('/')]
    if ((group === '') !== isCore) continue
    const versions = getOrInsert(groups, group, () => new Map<string, object[]>())
    const resources = getOrInsert(versions, version, (): object[] => [])
    if (kind) resources.push({ resource: kind.toLowerCase(), responseKind: { group, version, kind }, scope: 'Cluster' })
  }
  const items = [...groups].map(([name, versions]) => ({
    metadata: { name },
    versions: [...versions].map(([version, resources]) => ({ version, resources })),
  }))
  return { apiVersion: 'apidiscovery.k8s.io/v2', kind: 'APIGroupDiscoveryList', items }
}
