import { z } from 'zod'
import { isRecord } from '../../../../index.js'
import { PackageError, parseAs } from '../../errors.js'
import { LIMITS } from '../../limits.js'
import { LOCK_API_VERSION, LOCK_ID, parseLock } from '../../registry/lock.js'
import { splitReference } from '../../registry/reference.js'
import { versionSelection } from '../../schemas.js'

const text = z.string().nullish()
const imageMatcher = z.object({ image: text, imageRepo: text })
const namesAnImage = [
  ({ image, imageRepo }: ImageMatcher): boolean => Boolean(image || imageRepo),
  'set image or imageRepo',
] as const

const pathPart = z.union([z.string(), z.object({ index: z.int() }), z.object({ allIndexes: z.literal(true) })])

interface Embedded {
  readonly searchRules?: readonly SearchRule[] | null
}

export interface SearchRule {
  readonly keyMatcher?: { readonly name?: string | null; readonly path?: z.infer<typeof pathPart>[] | null } | null
  readonly valueMatcher?: ImageMatcher | null
  readonly updateStrategy?: {
    readonly none?: object | null
    readonly json?: Embedded | null
    readonly yaml?: Embedded | null
  } | null
}

const embedded = z
  .object({
    searchRules: z
      .array(z.lazy(() => searchRule))
      .max(LIMITS.searchRules)
      .nullish(),
  })
  .nullish()

const searchRule: z.ZodType<SearchRule> = z
  .object({
    keyMatcher: z
      .object({ name: text, path: z.array(pathPart).nullish() })
      .refine(({ name, path }) => name || path?.length, 'set name or path')
      .nullish(),
    valueMatcher: imageMatcher.refine(...namesAnImage).nullish(),
    updateStrategy: z.object({ none: z.object({}).nullish(), json: embedded, yaml: embedded }).nullish(),
  })
  .refine(({ keyMatcher, valueMatcher }) => keyMatcher ?? valueMatcher, 'set keyMatcher or valueMatcher')

const override = imageMatcher
  .extend({
    newImage: text,
    preresolved: z.boolean().nullish(),
    tagSelection: z.object({ semver: versionSelection }).nullish(),
    platformSelection: z.never('it is not supported').nullish(),
  })
  .refine(...namesAnImage)

const config = z.object({
  keys: z.array(z.string().min(1)).nullish(),
  searchRules: z.array(searchRule).nullish(),
  overrides: z.array(override).nullish(),
  sources: z.array(imageMatcher).nullish(),
})

export type ImageMatcher = z.infer<typeof imageMatcher>
export type Override = z.infer<typeof override>
export type KbldConfig = z.infer<typeof config>

/** What a document tells kbld, or `undefined` if it is an ordinary object. */
export function configIn(document: unknown): KbldConfig | undefined {
  if (!isRecord(document)) return undefined
  if (document.apiVersion === 'kbld.k14s.io/v1alpha1') return parseAs(config, document)
  if (document.apiVersion !== LOCK_API_VERSION || document.kind !== 'ImagesLock') return undefined
  const overrides = parseLock(document).images.map(({ image, annotations }) => ({
    image: annotations?.[LOCK_ID] ?? image,
    newImage: image,
    preresolved: true,
  }))
  return { overrides }
}

/** In the order in which they are tried. */
export function searchRulesOf(configs: readonly KbldConfig[]): SearchRule[] {
  const byKey = (name: string): SearchRule => ({ keyMatcher: { name } })
  const rules = [
    ...configs.flatMap(({ keys }) => keys?.map(byKey) ?? []),
    ...configs.flatMap(({ searchRules }) => searchRules ?? []),
  ]
  if (rules.length <= LIMITS.searchRules) return [...rules, byKey('image')]
  throw new PackageError(`there are more than the limit of ${LIMITS.searchRules} keys and search rules`)
}

/** Compares references as they are written, so `nginx` is not `docker.io/library/nginx`. */
export function matchesImage({ image, imageRepo }: ImageMatcher, reference: string): boolean {
  return image ? image === reference : imageRepo === splitReference(reference).name
}
