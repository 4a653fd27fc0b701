import { PackageError } from '../errors.js'

export interface RepositoryName {
  /** With its port, if it has one. */
  readonly host: string
  readonly path: string
}

export interface ImageReference extends RepositoryName {
  readonly tag: string | undefined
  readonly digest: string | undefined
}

export const DOCKER_HUB = 'index.docker.io'
export const DIGEST = /^sha256:[\da-f]{64}$/

const LONGEST_REFERENCE = 1024
const HOST = /^([a-z\d][a-z\d.-]*|\[[\da-f:]+\])(:\d{1,5})?$/i
const SEGMENT = /^[a-z\d]([a-z\d._-]*[a-z\d])?$/
const TAG = /^\w[\w.-]{0,127}$/

/** Docker Hub goes by several names. This is the one that kbld writes. */
export function canonicalHost(host: string): string {
  return /^(index\.|registry-1\.)?docker\.io$/i.test(host) ? DOCKER_HUB : host.toLowerCase()
}

/** Cuts a reference into its name, tag and digest as they are written, whether or not they are valid. */
export function splitReference(text: string): { name: string; tag: string | undefined; digest: string | undefined } {
  const at = text.indexOf('@')
  const [tagged, digest] = at < 0 ? [text] : [text.slice(0, at), text.slice(at + 1)]
  const colon = tagged.lastIndexOf(':')
  if (colon <= tagged.lastIndexOf('/')) return { name: tagged, tag: undefined, digest }
  return { name: tagged.slice(0, colon), tag: tagged.slice(colon + 1), digest }
}

/** Reads `[host/]path[:tag][@digest]`. */
export function parseReference(text: string): ImageReference {
  const refuse = (problem: string): never => {
    // Whatever stands before an "@" that starts no digest may be a password.
    const shown = text.replace(/^.*@(?!sha\d)/s, '...@').slice(0, 200)
    throw new PackageError(`"${shown}" is not an image reference: ${problem}`)
  }
  if (text.length > LONGEST_REFERENCE) refuse('it is too long')
  if (text.includes('://')) refuse('leave out the scheme, as in registry.example.com/shop:1.0.0')
  const { name, tag, digest } = splitReference(text)
  const segments = name.split('/')
  const hasHost = segments.length > 1 && /[.:]|^localhost$/.test(segments[0] ?? '')
  const host = hasHost ? canonicalHost(segments.shift() ?? '') : DOCKER_HUB
  if (digest !== undefined && !DIGEST.test(digest)) refuse('a digest is "sha256:" and 64 hex digits')
  if (!HOST.test(host) || !URL.canParse(`https://${host}`)) refuse('its host is not valid')
  if (!segments.every((segment) => SEGMENT.test(segment))) {
    refuse('its path may hold only lower-case letters, digits and . _ - /')
  }
  if (tag !== undefined && !TAG.test(tag)) refuse('its tag may hold only letters, digits and . _ -')
  if (host === DOCKER_HUB && segments.length === 1) segments.unshift('library')
  return { host, path: segments.join('/'), tag, digest }
}

/** The full name of a tag or digest in a repository, or of the repository itself. */
export function referenceText({ host, path }: RepositoryName, tagOrDigest?: string): string {
  if (tagOrDigest === undefined) return `${host}/${path}`
  return `${host}/${path}${tagOrDigest.includes(':') ? '@' : ':'}${tagOrDigest}`
}
