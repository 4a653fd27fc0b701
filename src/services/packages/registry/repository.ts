import { z } from 'zod'
import { PackageError } from '../errors.js'
import { LIMITS } from '../limits.js'
import type { VersionSelection } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { HttpStatusError, parseUrl, type Reply, sha256, verifySha256 } from '../source/download.js'
import { admitted } from '../versions.js'
import { DIGEST, type ImageReference, referenceText, type RepositoryName } from './reference.js'
import { openSession, parseReply, type Session } from './session.js'

const ACCEPTED_MANIFESTS = [
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
].join(', ')
const MANIFEST = { accept: ACCEPTED_MANIFESTS, maxBytes: LIMITS.registryReplyBytes }
const TAGS_PER_PAGE = 100

const descriptor = z.object({ mediaType: z.string(), digest: z.string().regex(DIGEST), size: z.int().optional() })
const platform = z.object({ os: z.string(), architecture: z.string() }).nullish()
const manifestReply = z.union([
  z.object({ manifests: z.array(descriptor.extend({ platform })) }),
  z.object({ config: descriptor.optional(), layers: z.array(descriptor) }),
])
const tagsReply = z.object({ tags: z.array(z.string()).nullish() })

export type Descriptor = z.infer<typeof descriptor>
export type ImageManifest = Extract<z.infer<typeof manifestReply>, { layers: unknown }>

const isNotFound = (error: unknown): boolean => error instanceof HttpStatusError && error.status === 404

function isRefusedHead(error: unknown): boolean {
  if (error instanceof HttpStatusError) return [400, 403, 405, 429].includes(error.status)
  return error instanceof PackageError && isRefusedHead(error.cause)
}

/** One repository of an OCI registry, for the length of one step. Whatever is asked for by digest is verified. */
export class Repository {
  readonly name: RepositoryName
  /** An `Authorization` header. */
  readonly login: string | undefined
  readonly #send: Session

  constructor(name: RepositoryName, login: string | undefined, context: StepContext) {
    this.name = name
    this.login = login
    this.#send = openSession(name, login, context)
  }

  async tags(): Promise<string[]> {
    const tags = new Set<string>()
    let next: string | undefined = `tags/list?n=${TAGS_PER_PAGE}`
    for (let pages = 1; next !== undefined; pages++) {
      const reply: Reply = await this.#get(next, { maxBytes: LIMITS.registryReplyBytes })
      const page = parseReply(tagsReply, reply.body, 'a list of tags').tags ?? []
      const known = tags.size
      for (const tag of page) tags.add(tag)
      if (pages > LIMITS.tagPages || tags.size > LIMITS.tags) {
        throw new PackageError(`the tags go past the limit of ${LIMITS.tags}, or of ${LIMITS.tagPages} pages`)
      }
      // Some registries cut the list without a Link.
      const mayBeCut = tags.size - known === TAGS_PER_PAGE
      const after = `tags/list?n=${TAGS_PER_PAGE}&last=${encodeURIComponent(page.at(-1) ?? '')}`
      next = nextLink(reply) ?? (mayBeCut ? after : undefined)
    }
    return [...tags]
  }

  /** Asks with HEAD, which Docker Hub does not count as a pull. Resolves to `undefined` if there is no such image. */
  async findDigest(tagOrDigest: string): Promise<string | undefined> {
    const path = `manifests/${tagOrDigest}`
    try {
      // The answer to a HEAD has no body, so a refusal is asked for again to learn its reason.
      const { headers } = await this.#send(path, { ...MANIFEST, method: 'HEAD' }).catch((error: unknown) =>
        isRefusedHead(error) ? this.#send(path, MANIFEST) : Promise.reject(error),
      )
      const digest = String(headers['docker-content-digest'])
      return DIGEST.test(digest) ? digest : `sha256:${sha256((await this.#send(path, MANIFEST)).body)}`
    } catch (error) {
      if (isNotFound(error)) return undefined
      throw error
    }
  }

  /** The digest that a reference means now, and the tag that led to it. A reference by digest costs no request. */
  async resolve(
    { tag, digest }: Pick<ImageReference, 'tag' | 'digest'>,
    selection?: VersionSelection,
  ): Promise<{ digest: string; tag?: string }> {
    if (selection && (tag ?? digest)) throw new PackageError('with tagSelection, name the image without tag or digest')
    if (digest) return { digest }
    const chosen = selection ? await this.#highestTag(selection) : (tag ?? 'latest')
    const found = await this.findDigest(chosen)
    if (!found) throw this.#missing(chosen)
    return { digest: found, tag: chosen }
  }

  /** Of an image for several platforms, this is the one for linux/amd64, or else the first. */
  async manifest(tagOrDigest: string, depth = 0): Promise<ImageManifest> {
    const isDigest = DIGEST.test(tagOrDigest)
    const path = `manifests/${isDigest ? tagOrDigest : encodeURIComponent(tagOrDigest)}`
    const { body } = await this.#get(path, MANIFEST, tagOrDigest)
    if (isDigest) verifySha256(body, tagOrDigest)
    const manifest = parseReply(manifestReply, body, 'a Docker v2 or OCI manifest')
    if ('layers' in manifest) return manifest
    const images = manifest.manifests.filter((image) => image.platform?.os !== 'unknown')
    const chosen = images.find((image) => image.platform?.os === 'linux' && image.platform.architecture === 'amd64')
    const digest = (chosen ?? images[0])?.digest
    if (!digest || depth >= LIMITS.indirections) {
      throw new PackageError(`the index ${referenceText(this.name, tagOrDigest)} leads to no image`)
    }
    return this.manifest(digest, depth + 1)
  }

  async blob({ digest }: Descriptor, maxBytes: number = LIMITS.downloadBytes): Promise<Buffer> {
    const { body } = await this.#get(`blobs/${digest}`, { maxBytes }, digest)
    verifySha256(body, digest)
    return body
  }

  async #highestTag(selection: VersionSelection): Promise<string> {
    const [tag] = admitted(await this.tags(), (each) => each, selection)
    if (tag) return tag
    throw new PackageError(`no tag of ${referenceText(this.name)} satisfies "${selection.constraints ?? ''}"`)
  }

  #get(path: string, options: Parameters<Session>[1], tagOrDigest?: string): Promise<Reply> {
    return this.#send(path, options).catch((error: unknown) => {
      throw isNotFound(error) ? this.#missing(tagOrDigest) : error
    })
  }

  #missing(tagOrDigest: string | undefined): PackageError {
    return new PackageError(`${referenceText(this.name, tagOrDigest)} does not exist in the registry`)
  }
}

function nextLink({ url, headers }: Reply): string | undefined {
  const links = String(headers.link ?? '').matchAll(/<([^<>]*)>([^<]*)/g)
  const [, target] = [...links].find(([, , parameters = '']) => /\brel="?next\b/i.test(parameters)) ?? []
  return target === undefined ? undefined : parseUrl(target, url).href
}
