import { z } from 'zod'
import { PackageError, parseAs } from '../errors.js'
import { LIMITS } from '../limits.js'
import { parseReference, referenceText, type RepositoryName } from './reference.js'
import type { Repository } from './repository.js'

export const LOCK_PATH = '.imgpkg/images.yml'
export const LOCK_API_VERSION = 'imgpkg.carvel.dev/v1alpha1'
/** The reference as templates write it. */
export const LOCK_ID = 'kbld.carvel.dev/id'

const imagesLock = z.object({
  apiVersion: z.literal(LOCK_API_VERSION),
  kind: z.literal('ImagesLock'),
  images: z
    .array(z.object({ image: z.string(), annotations: z.record(z.string(), z.string()).nullish() }))
    .max(LIMITS.images)
    .nullish()
    .transform((images) => images ?? []),
})

export type ImagesLock = z.infer<typeof imagesLock>

function digestIn(image: string): string {
  const { digest } = parseReference(image)
  if (!digest) throw new PackageError(`the image "${image}" is not locked to a digest`)
  return digest
}

export function parseLock(document: unknown): ImagesLock {
  const lock = parseAs(imagesLock, document)
  for (const { image } of lock.images) digestIn(image)
  return lock
}

export function lockedDigests({ images }: ImagesLock): string[] {
  return [...new Set(images.map(({ image }) => digestIn(image)))]
}

/** Whether a bundle was copied to this repository together with its images, as `imgpkg copy` does. */
export async function holdsImages(repository: Repository, bundle: string, images: readonly string[]): Promise<boolean> {
  if (await repository.findDigest(`${bundle.replace(':', '-')}.image-locations.imgpkg`)) return true
  for (const digest of images) if (!(await repository.findDigest(digest))) return false
  return true
}

export function relocate(lock: ImagesLock, to: RepositoryName): ImagesLock {
  const images = lock.images.map(({ image, annotations }) => ({
    image: referenceText(to, digestIn(image)),
    // An entry without an id can only be matched by its old name.
    annotations: { [LOCK_ID]: image, ...annotations },
  }))
  return { ...lock, images }
}
