import { z } from 'zod'
import { about, PackageError } from '../errors.js'
import type { Check } from '../facts.js'
import { LIMITS } from '../limits.js'
import type { Data } from '../references.js'
import { holdsImages, LOCK_PATH, lockedDigests, parseLock, relocate } from '../registry/lock.js'
import { loginFor } from '../registry/login.js'
import { parseReference, referenceText, type RepositoryName } from '../registry/reference.js'
import { type ImageManifest, Repository } from '../registry/repository.js'
import { parseReply } from '../registry/session.js'
import { decodeText, parseDocuments, toYaml } from '../render/yaml.js'
import type { BundleSource, ImageSource } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { runStep } from '../step.js'
import { toTree } from './archive.js'
import { tooLarge } from './download.js'
import { Layers } from './layers.js'
import { below, cleanPath, type Fetched, type Resolved } from './tree.js'

const BUNDLE_LABEL = 'dev.carvel.imgpkg.bundle'

const imageConfig = z.object({
  config: z.object({ Labels: z.record(z.string(), z.unknown()).nullish() }).nullish(),
})

/** An image whose tag has been looked up. */
interface Pinned {
  readonly name: RepositoryName
  readonly login: string | undefined
  readonly digest: string
  /** For the status. */
  readonly text: string
}

async function pin(
  reference: string,
  { tagSelection }: Pick<ImageSource, 'tagSelection'>,
  secret: Data | undefined,
  context: StepContext,
): Promise<Pinned> {
  const name = parseReference(reference.trim())
  const login = loginFor(secret, name)
  if (tagSelection && !tagSelection.semver) throw new PackageError('tagSelection needs "semver"')
  const { digest, tag } = await new Repository(name, login, context).resolve(name, tagSelection?.semver)
  return { name, login, digest, text: referenceText(name, digest) + (tag ? ` (${tag})` : '') }
}

export async function resolveImage(
  source: ImageSource,
  secret: Data | undefined,
  context: StepContext,
): Promise<Resolved> {
  if (!source.url) throw new PackageError('set url, such as registry.example.com/shop:1.0.0')
  const { name, login, digest, text } = await pin(source.url, source, secret, context)
  return {
    digest: text,
    async load(step) {
      const repository = new Repository(name, login, step)
      const unpacked = await unpackLayers(repository, await repository.manifest(digest), step, source.subPath)
      return { ...unpacked, origin: `image ${text}` }
    },
  }
}

export async function resolveBundle(
  source: BundleSource,
  secret: Data | undefined,
  context: StepContext,
): Promise<Resolved> {
  if (!source.image) throw new PackageError('set image, such as registry.example.com/shop:1.0.0')
  const bundle = await pin(source.image, source, secret, context)
  return { digest: bundle.text, load: (step) => loadBundle(bundle, step) }
}

async function unpackLayers(
  repository: Repository,
  { layers }: ImageManifest,
  context: StepContext,
  subPath = '',
): Promise<Pick<Fetched, 'tree' | 'leftOut'>> {
  if (layers.length > LIMITS.layers) throw new PackageError(`there are more than the limit of ${LIMITS.layers} layers`)
  if (layers.reduce((sum, { size = 0 }) => sum + size, 0) > LIMITS.downloadBytes) throw tooLarge()
  const stack = new Layers()
  let downloaded = 0
  for (const layer of layers) {
    const bytes = await repository.blob(layer)
    // The manifest's sizes are only a claim.
    if ((downloaded += bytes.length) > LIMITS.downloadBytes) throw tooLarge()
    await about(`the layer ${layer.digest} (${layer.mediaType})`, () => stack.add(bytes, context))
  }
  const links = stack.links.filter((path) => below(cleanPath(subPath), path) !== undefined)
  return { tree: toTree(stack.entries, subPath), leftOut: links.map((path) => `the link ${path}`) }
}

async function isBundle(repository: Repository, { config }: ImageManifest): Promise<boolean> {
  if (!config) return false
  const body = await repository.blob(config, LIMITS.registryReplyBytes)
  return BUNDLE_LABEL in (parseReply(imageConfig, body, "the image's configuration").config?.Labels ?? {})
}

async function loadBundle(bundle: Pinned, context: StepContext): Promise<Fetched> {
  const { name, login, digest, text } = bundle
  const repository = new Repository(name, login, context)
  const manifest = await repository.manifest(digest)
  if (!(await isBundle(repository, manifest))) {
    throw new PackageError(`${text} is not a bundle, as it lacks the label ${BUNDLE_LABEL}; fetch it with "image"`)
  }
  const { tree, leftOut } = await unpackLayers(repository, manifest, context)
  const file = tree.get(LOCK_PATH)
  if (!file) throw new PackageError(`the bundle ${text} has no ${LOCK_PATH}`)
  const lock = await about(`${LOCK_PATH} of the bundle ${text}`, async () => {
    const documents = (await parseDocuments(decodeText(file))).filter((document) => document !== null)
    if (documents.length !== 1) throw new PackageError(`it must hold one ImagesLock, not ${documents.length} documents`)
    return parseLock(documents[0])
  })

  const origin = `bundle ${text}`
  const images = lockedDigests(lock)
  if (images.length === 0) return { tree, leftOut, origin }
  if (!(await holdsImages(repository, digest, images)))
    return { tree, leftOut, origin, checks: [stillApart(bundle, images)] }
  const relocated = new Map(tree).set(LOCK_PATH, Buffer.from(toYaml(relocate(lock, name))))
  return { tree: relocated, leftOut, origin: `${origin}, with its images in the same repository` }
}

/** The images may be copied later. A registry that cannot say is no reason to fail an App that is already rendered. */
function stillApart({ name, login, digest }: Pinned, images: readonly string[]): Check {
  return ({ context }) =>
    runStep('relocation', context, (step) => holdsImages(new Repository(name, login, step), digest, images)).then(
      (together) => !together,
      () => true,
    )
}
