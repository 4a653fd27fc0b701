import { ConfigError } from '../../core/errors.js'
import type { ObjectKey } from '../../core/object.js'
import type { ApiResource } from '../types.js'

const PLAIN = /^\w[\w.-]*$/

/** Encodes one path segment. The refused ones would address something else, such as the whole collection. */
export function segment(text: string | undefined, what: string): string {
  if (typeof text !== 'string' || text === '') throw new ConfigError(`the ${what} is missing`)
  if (PLAIN.test(text)) return text
  if (text === '.' || text === '..' || /[/%]/.test(text)) {
    throw new ConfigError(`the ${what} ${JSON.stringify(text)} is invalid: it may not be . or .., or contain / or %`)
  }
  return encodeURIComponent(text)
}

export function groupPath(apiVersion: string): string {
  const parts = apiVersion.split('/').map((part) => segment(part, 'API version'))
  return `/${parts.length === 1 ? 'api' : 'apis'}/${parts.join('/')}`
}

const groupPaths = new WeakMap<ApiResource, string>()

/** Without a namespace, the collection across all of them. */
export function collectionPath(resource: ApiResource, namespace: string | undefined): string {
  const scoped = resource.namespaced && namespace !== undefined
  const scope = scoped ? `/namespaces/${segment(namespace, `namespace of the ${resource.kind}`)}` : ''
  let group = groupPaths.get(resource)
  if (!group) groupPaths.set(resource, (group = groupPath(resource.apiVersion)))
  return `${group}${scope}/${resource.plural}`
}

export function objectPath(resource: ApiResource, key: Partial<ObjectKey>, subresource?: string): string {
  const path = `${collectionPath(resource, key.namespace ?? '')}/${segment(key.name, `name of the ${resource.kind}`)}`
  return subresource ? `${path}/${segment(subresource, 'subresource')}` : path
}
