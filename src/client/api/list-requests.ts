import { hash } from 'node:crypto'
import { ConnectionError } from '../../core/errors.js'
import type { Kind, KubeObject } from '../../core/object.js'
import { parseFields, parseLabels, selectorText } from '../../core/selectors.js'
import { parseJson, parseSkippingManagedFields } from '../transport/json-stream.js'
import { collectionPath } from './paths.js'
import type * as Api from '../types.js'

export interface ParseOptions {
  /** For a reader that drops `managedFields` anyway: they may then arrive empty. */
  readonly skipManagedFields?: boolean | undefined
  /** But not for the objects that these field managers have applied. */
  readonly unlessAppliedBy?: ReadonlySet<string> | undefined
}

export interface ListReply<T> {
  readonly items: T[] | null
  readonly metadata: { readonly resourceVersion?: string; readonly continue?: string }
}

const PAGE_SIZE = 500
/** An untrusted server's list may have the pages for this many objects. */
const MAX_OBJECTS = 1_000_000

export const ONE_METADATA = { accept: 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json' }
const LIST_METADATA = { accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json' }

export function parserFor(
  { skipManagedFields, unlessAppliedBy }: ParseOptions,
  isEvent: boolean,
): (text: string) => unknown {
  return skipManagedFields ? (text) => parseSkippingManagedFields(text, isEvent, unlessAppliedBy) : parseJson
}

/** List items and metadata-only replies do not carry their real kind. */
export function stamp<T extends KubeObject>({ apiVersion, kind }: Kind<T>, object: unknown): T {
  return Object.assign(object as T, { apiVersion, kind })
}

function selectors({ labels, fields }: Api.Query): Api.RawRequest['query'] {
  return {
    labelSelector: selectorText(parseLabels(labels)) || undefined,
    fieldSelector: selectorText(parseFields(fields)) || undefined,
  }
}

export function pageRequest(
  resource: Api.ApiResource,
  options: Api.ClientListOptions,
  token: string | undefined,
): Api.RawRequest {
  return {
    path: collectionPath(resource, options.namespace),
    query: { ...selectors(options), limit: options.pageSize ?? PAGE_SIZE, continue: token },
    headers: { 'accept-encoding': 'gzip', ...(options.metadataOnly && LIST_METADATA) },
    signal: options.signal,
  }
}

export function watchRequest(
  resource: Api.ApiResource,
  options: Api.WatchOptions,
  timeoutSeconds: number | undefined,
): Api.RawRequest {
  const { namespace, resourceVersion, sendInitialEvents, metadataOnly, signal } = options
  const query = {
    ...selectors(options),
    watch: true,
    resourceVersion,
    timeoutSeconds,
    // With an old etcd, asking for bookmarks from no version fails.
    allowWatchBookmarks: sendInitialEvents || (resourceVersion && resourceVersion !== '0') ? true : undefined,
    ...(sendInitialEvents && { sendInitialEvents, resourceVersionMatch: 'NotOlderThan' }),
  }
  return { path: collectionPath(resource, namespace), query, signal, headers: metadataOnly ? ONE_METADATA : undefined }
}

/** Gives a function that takes each page's metadata and returns the next page's token. It throws if there is no end. */
export function pageTurner(
  { plural }: Api.ApiResource,
  { pageSize }: Api.ClientListOptions,
  isUntrusted: boolean,
): (metadata: ListReply<unknown>['metadata']) => string | undefined {
  const maxPages = isUntrusted ? Math.ceil(MAX_OBJECTS / Math.max(pageSize ?? PAGE_SIZE, 100)) : Infinity
  const seen = new Set<string>()
  return ({ continue: token }) => {
    if (!token) return undefined
    const { size } = seen
    if (seen.add(hash('sha256', token)).size === size)
      throw new ConnectionError(`the server's list of ${plural} repeats a page`)
    if (seen.size >= maxPages)
      throw new ConnectionError(`the server's list of ${plural} has more than the limit of ${maxPages} pages`)
    return token
  }
}
