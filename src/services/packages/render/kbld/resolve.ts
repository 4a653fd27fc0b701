import { about, PackageError } from '../../errors.js'
import { type Check, stillGives, type World } from '../../facts.js'
import { LIMITS } from '../../limits.js'
import { credentialsOf, type Lookup } from '../../references.js'
import { loginFor, namesItsHosts } from '../../registry/login.js'
import { type ImageReference, parseReference, referenceText } from '../../registry/reference.js'
import { Repository } from '../../registry/repository.js'
import type { FetchEntry, VersionSelection } from '../../schemas.js'
import { runStep } from '../../step.js'
import { type KbldConfig, matchesImage } from './config.js'

/** An entry of the annotation `kbld.k14s.io/images`. */
export interface PinnedImage {
  readonly url: string
  readonly origins?: readonly object[]
}

interface TagQuery {
  readonly reference: ImageReference
  readonly selection: VersionSelection | undefined
  readonly fetch: readonly FetchEntry[]
}

const tooMany = (): PackageError => new PackageError(`there are more than the limit of ${LIMITS.images} images`)

/** The first login among the App's images and bundles that is meant for this registry. */
function loginAmong({ fetch, reference }: TagQuery, lookup: Lookup): string | undefined {
  for (const { image, imgpkgBundle } of fetch) {
    const secret = credentialsOf(image ?? imgpkgBundle ?? {}, lookup)
    if (!secret) continue
    const isOwnHost = parseReference((image?.url ?? imgpkgBundle?.image ?? '').trim()).host === reference.host
    const login = isOwnHost || namesItsHosts(secret) ? loginFor(secret, reference) : undefined
    if (login) return login
  }
  return undefined
}

function lookUp(query: TagQuery, { lookup, context }: World): Promise<{ digest: string; tag?: string }> {
  const { reference, selection } = query
  return new Repository(reference, loginAmong(query, lookup), context).resolve(reference, selection)
}

function tagUnmoved(query: TagQuery, answer: Awaited<ReturnType<typeof lookUp>>): Check {
  return stillGives(
    (world) => runStep('kbld', world.context, (context) => lookUp(query, { ...world, context })),
    answer,
  )
}

/** Gives the function that pins a reference to a digest. It looks each one up once. */
export function createPinner(
  configs: readonly KbldConfig[],
  world: World,
  { fetch, checks }: { readonly fetch: readonly FetchEntry[]; readonly checks: Check[] },
): (written: string) => Promise<PinnedImage> {
  const overrides = configs.flatMap((config) => config.overrides ?? [])
  const sources = configs.flatMap((config) => config.sources ?? [])
  if (overrides.length + sources.length > LIMITS.images) throw tooMany()
  const pinned = new Map<string, PinnedImage>()

  async function pin(written: string): Promise<PinnedImage> {
    const override = overrides.find((candidate) => matchesImage(candidate, written))
    const url = override?.newImage || written
    if (override?.preresolved) return { url, origins: [{ preresolved: { url } }] }
    if (sources.some((source) => matchesImage(source, url))) {
      throw new PackageError(`the image "${url}" has a kbld source, but nothing is built here; push it and lock it`)
    }
    const reference = parseReference(url)
    const selection = override?.tagSelection?.semver
    if (reference.digest && !selection) return { url: referenceText(reference, reference.digest) }
    const query = { reference, selection, fetch }
    const answer = await about(`looking up the image "${url}", which no lock pins`, () => lookUp(query, world))
    checks.push(tagUnmoved(query, answer))
    return { url: referenceText(reference, answer.digest), origins: [{ resolved: { tag: answer.tag, url } }] }
  }

  return async (written) => {
    const image = pinned.get(written) ?? (await pin(written))
    if (pinned.set(written, image).size > LIMITS.images) throw tooMany()
    return image
  }
}
