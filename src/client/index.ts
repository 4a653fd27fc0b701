/**
 * Requests to the API server: finding it (`config/`), reaching it (`transport/`), speaking its API (`api/`) and
 * streaming to its pods (`pods/`).
 *
 * - A client has one identity for life. Clients may share connections, but never credentials.
 * - Every request settles: with a whole reply, or with an error. Part of a reply is never taken for all of it.
 * - A request is repeated only if repeating it is safe, so a write that may have happened is not sent again.
 * - Credentials never appear in an error or a log line.
 * - Nothing here keeps objects. Caching is the next layer's job.
 */
export { ApiClient, type Deletion } from './api/api-client.js'
export type { KnownDrafts } from './apply/apply.js'
export { type ApplyRequests, readByPatching } from './apply/requests.js'
export type { Stored } from './apply/stored.js'
export type { ParseOptions } from './api/list-requests.js'
export { objectPath, segment } from './api/paths.js'
export { type Credential, type Credentials, bearer } from './config/credentials.js'
export { connect, internals } from './connect.js'
export { download } from './download.js'
export { podKey } from './pods/target.js'
export { Requester, type RequestObserver, type RequesterOptions, TENANT_RETRY_WAIT_MS } from './transport/requester.js'
export { Transport } from './transport/transport.js'
export type * from './types.js'
