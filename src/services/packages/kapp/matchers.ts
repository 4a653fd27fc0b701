import { z } from 'zod'
import { isBuiltIn, valueAt } from '../../../index.js'
import { groupOf } from '../deploy/objects.js'
import type { Manifest } from '../render/manifests.js'
import { fields } from './spelling.js'
import { pathSchema, placesOf } from './paths.js'

/** Says whether a rule is about an object. */
export type Matcher = (manifest: Manifest) => boolean

const text = z.string().default('')
const texts = z.array(z.string()).default([])
const nothing = fields({})

const isEmpty = (value: unknown): boolean =>
  value == null || (typeof value === 'object' && Object.keys(value).length === 0)

function matcherOf<T>(schema: z.ZodType<T>, matches: (given: T, manifest: Manifest) => boolean): z.ZodType<Matcher> {
  return schema.transform(
    (given): Matcher =>
      (manifest) =>
        matches(given, manifest),
  )
}

const matcher: z.ZodType<Matcher> = z.lazy(() =>
  anyOneMatcher.partial().transform((given, context) => {
    const first = Object.values(given).find((each) => each !== undefined)
    if (!first) context.addIssue(`use one of ${Object.keys(MATCHERS).join(', ')}`)
    return first ?? z.NEVER
  }),
)
const several = fields({ matchers: z.array(matcher).default([]) })

const MATCHERS: Readonly<Record<string, z.ZodType<Matcher>>> = {
  allMatcher: matcherOf(nothing, () => true),
  anyMatcher: matcherOf(several, ({ matchers }, manifest) => matchers.some((each) => each(manifest))),
  andMatcher: matcherOf(several, ({ matchers }, manifest) => matchers.every((each) => each(manifest))),
  notMatcher: matcherOf(fields({ matcher }), (given, manifest) => !given.matcher(manifest)),
  kindNamespaceNameMatcher: matcherOf(
    fields({ kind: text, namespace: text, name: text }),
    (given, { kind, metadata: { namespace = '', name } }) =>
      given.kind === kind && given.namespace === namespace && given.name === name,
  ),
  apiGroupKindMatcher: matcherOf(
    fields({ apiGroup: text, kind: text }),
    ({ apiGroup, kind }, manifest) => kind === manifest.kind && apiGroup === groupOf(manifest),
  ),
  apiVersionKindMatcher: matcherOf(
    fields({ apiVersion: text, kind: text }),
    ({ apiVersion, kind }, manifest) => kind === manifest.kind && apiVersion === manifest.apiVersion,
  ),
  hasAnnotationMatcher: matcherOf(fields({ keys: texts }), ({ keys }, { metadata }) =>
    keys.every((key) => Object.hasOwn(metadata.annotations ?? {}, key)),
  ),
  hasNamespaceMatcher: matcherOf(
    fields({ names: texts }),
    ({ names }, { metadata: { namespace } }) =>
      namespace !== undefined && (names.length === 0 || names.includes(namespace)),
  ),
  customResourceMatcher: matcherOf(nothing, (_, manifest) => !isBuiltIn(manifest)),
  emptyFieldMatcher: matcherOf(fields({ path: pathSchema }), ({ path }, manifest) =>
    placesOf(path, manifest).every((steps) => isEmpty(valueAt(manifest, steps))),
  ),
}

const anyOneMatcher = fields(MATCHERS)

/** A rule's `resourceMatchers`, any of which may match. */
export const resourceMatchers = matcherOf(z.array(matcher).default([]), (matchers, manifest) =>
  matchers.some((each) => each(manifest)),
)
