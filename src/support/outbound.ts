// For servers whose addresses tenants choose. The client dials API servers with the same code.
export { type AddressCheck, type AddressRules, addressRule } from './addresses.js'
export { type Endpoint, dial, resolveAllowed } from './dial.js'
export { followRedirects, responseTo, startRequest, urlText } from './http-client.js'
export { addressOf, bypassesProxy, parseProxyUrl } from './proxy.js'
