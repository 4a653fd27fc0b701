import { z } from 'zod'
import { parseDuration, stringifyExactly, toError, withoutUnset } from '../../../index.js'
import { fieldAt, groupKind } from '../deploy/objects.js'
import { PackageError } from '../errors.js'
import { LIMITS, sizeText } from '../limits.js'
import { isKappConfig, type Manifest } from '../render/manifests.js'
import { parseShortText } from '../render/yaml.js'
import { resourceMatchers } from './matchers.js'
import { fields, parseLeniently } from './spelling.js'
import { pathSchema } from './paths.js'

const CONFIG_LABEL = 'kapp.k14s.io/config'
const CONFIG_KEY = 'config.yml'

const flag = z.boolean().default(false)
const listOf = <T>(item: z.ZodType<T>): z.ZodType<T[]> => z.array(item).default([])

const duration = z.string().transform((text, context) => {
  try {
    return text === '' ? undefined : { text, ms: parseDuration(text) }
  } catch (error) {
    context.addIssue(toError(error).message)
    return z.NEVER
  }
})

const rebaseRule = fields({
  resourceMatchers,
  path: pathSchema.optional(),
  paths: listOf(pathSchema),
  type: z.enum(['copy', 'remove']).optional(),
  sources: listOf(z.enum(['new', 'existing'])),
  ytt: fields({ overlayContractV1: fields({ 'overlay.yml': z.string() }) }).optional(),
}).refine(({ ytt, type, path, paths }) => ytt ?? (type && (path ?? paths[0])), 'set type with path or paths, or ytt')

const waitRule = fields({
  resourceMatchers,
  supportsObservedGeneration: flag,
  conditionMatchers: listOf(
    fields({
      type: z.string(),
      status: z.union([z.string(), z.boolean().transform((status) => (status ? 'True' : 'False'))]),
      failure: flag,
      success: flag,
      unblockChanges: flag,
      timeout: duration.optional(),
      supportsObservedGeneration: flag,
    }),
  ),
  ytt: fields({ funcContractV1: fields({ 'resource.star': z.string() }) }).optional(),
})

const labelRule = fields({ resourceMatchers, path: pathSchema })

const templateRule = fields({
  resourceMatchers,
  affectedResources: fields({
    objectReferences: listOf(labelRule.extend(fields({ nameKey: z.string().optional() }).shape)),
  }).optional(),
})

const configSchema = fields({
  apiVersion: z.unknown().optional(),
  kind: z.unknown().optional(),
  metadata: z.unknown().optional(),
  diffMaskRules: listOf(labelRule),
  rebaseRules: listOf(rebaseRule),
  waitRules: listOf(waitRule),
  ownershipLabelRules: listOf(labelRule),
  labelScopingRules: listOf(labelRule.extend(fields({ isDefault: flag }).shape)),
  templateRules: listOf(templateRule),
  additionalLabels: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]).transform(String)).default({}),
  changeGroupBindings: listOf(fields({ resourceMatchers, name: z.string() })),
  changeRuleBindings: listOf(fields({ resourceMatchers, rules: listOf(z.string()), ignoreIfCyclical: flag })),
})

/** All the kapp Configs of one App, in order. */
export interface KappConfig extends Omit<z.infer<typeof configSchema>, 'apiVersion' | 'kind' | 'metadata'> {
  /** The keys that have no effect, such as those for kapp's version check. */
  readonly ignored: readonly string[]
}
export type RebaseRule = z.infer<typeof rebaseRule>
export type WaitRule = z.infer<typeof waitRule>

/** Gathers the Config documents among some objects, and those inside labelled ConfigMaps. */
export function configOf(objects: readonly Manifest[]): KappConfig {
  let bytes = 0
  let regexes = 0
  let matchers = 0
  const spend = (json: string): void => {
    if ((bytes += json.length) > LIMITS.kappConfigBytes) {
      throw new PackageError(`the Configs are larger than the limit of ${sizeText(LIMITS.kappConfigBytes)}`)
    }
    if ((matchers += json.split('Matcher":').length - 1) > LIMITS.matchers) {
      throw new PackageError(`the Configs have more than the limit of ${LIMITS.matchers} matchers`)
    }
    if ((regexes += json.split('"regex":').length - 1) > LIMITS.regexes) {
      throw new PackageError(`the Configs have more than the limit of ${LIMITS.regexes} regular expressions`)
    }
  }
  const configs = objects
    .filter((object) => isKappConfig(object) || carriesConfig(object))
    .map((object, index) => {
      try {
        const document = isKappConfig(object) ? object : parseShortText(embeddedConfig(object))
        spend(stringifyExactly(document))
        const { value, ignored } = parseLeniently(configSchema, withoutUnset(document))
        return { ...value, ignored }
      } catch (error) {
        const which = isKappConfig(object) ? `number ${index + 1}` : `in ${object.kind} ${object.metadata.name}`
        throw new PackageError(`the kapp Config ${which}: ${toError(error).message}`)
      }
    })
  return {
    ignored: [...new Set(configs.flatMap((config) => config.ignored))],
    diffMaskRules: configs.flatMap((config) => config.diffMaskRules),
    rebaseRules: configs.flatMap((config) => config.rebaseRules),
    waitRules: configs.flatMap((config) => config.waitRules),
    ownershipLabelRules: configs.flatMap((config) => config.ownershipLabelRules),
    labelScopingRules: configs.flatMap((config) => config.labelScopingRules),
    templateRules: configs.flatMap((config) => config.templateRules),
    additionalLabels: Object.fromEntries(configs.flatMap((config) => Object.entries(config.additionalLabels))),
    changeGroupBindings: configs.flatMap((config) => config.changeGroupBindings),
    changeRuleBindings: configs.flatMap((config) => config.changeRuleBindings),
  }
}

export function carriesConfig({ metadata }: Pick<Manifest, 'metadata'>): boolean {
  return metadata.labels?.[CONFIG_LABEL] !== undefined
}

function embeddedConfig(object: Manifest): string {
  const text: unknown = groupKind(object) === 'ConfigMap' && Reflect.get(fieldAt(object, 'data') ?? {}, CONFIG_KEY)
  if (typeof text === 'string') return text
  throw new PackageError(`an object with the label ${CONFIG_LABEL} must be a ConfigMap with the key "${CONFIG_KEY}"`)
}
