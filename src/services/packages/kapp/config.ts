import { stringifyExactly } from '../../../index.js'
import { z } from 'zod'
import { toError } from '../../../index.js'
import { fieldAt, groupKind } from '../deploy/objects.js'
import { PackageError, parseAs } from '../errors.js'
import { LIMITS, sizeText } from '../limits.js'
import { isKappConfig, type Manifest } from '../render/manifests.js'
import { parseShortText, withoutNulls } from '../render/yaml.js'
import { resourceMatchers } from './matchers.js'
import { pathSchema } from './paths.js'

const CONFIG_LABEL = 'kapp.k14s.io/config'
const CONFIG_KEY = 'config.yml'

const flag = z.boolean().default(false)
const listOf = <T>(item: z.ZodType<T>): z.ZodType<T[]> => z.array(item).default([])

const rebaseRule = z
  .object({
    resourceMatchers,
    path: pathSchema.optional(),
    paths: listOf(pathSchema),
    type: z.enum(['copy', 'remove']).optional(),
    sources: listOf(z.enum(['new', 'existing'])),
    ytt: z.object({ overlayContractV1: z.object({ 'overlay.yml': z.string() }) }).optional(),
  })
  .refine(({ ytt, type, path, paths }) => ytt ?? (type && (path ?? paths[0])), 'set type with path or paths, or ytt')

const waitRule = z.object({
  resourceMatchers,
  supportsObservedGeneration: flag,
  conditionMatchers: listOf(
    z.object({
      type: z.string(),
      status: z.union([z.string(), z.boolean().transform((status) => (status ? 'True' : 'False'))]),
      failure: flag,
      success: flag,
      unblockChanges: flag,
      supportsObservedGeneration: flag,
    }),
  ),
  ytt: z.object({ funcContractV1: z.object({ 'resource.star': z.string() }) }).optional(),
})

const labelRule = z.object({ resourceMatchers, path: pathSchema })

const templateRule = z.object({
  resourceMatchers,
  affectedResources: z
    .object({ objectReferences: listOf(labelRule.extend({ nameKey: z.string().optional() })) })
    .optional(),
})

/** Other keys, such as those for kapp's version check and its diffs, are ignored. */
const configSchema = z.object({
  rebaseRules: listOf(rebaseRule),
  waitRules: listOf(waitRule),
  ownershipLabelRules: listOf(labelRule),
  labelScopingRules: listOf(labelRule),
  templateRules: listOf(templateRule),
  additionalLabels: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]).transform(String)).default({}),
  changeGroupBindings: listOf(z.object({ resourceMatchers, name: z.string() })),
  changeRuleBindings: listOf(z.object({ resourceMatchers, rules: listOf(z.string()), ignoreIfCyclical: flag })),
})

/** All the kapp Configs of one App, in order. */
export type KappConfig = z.infer<typeof configSchema>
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
        return parseAs(configSchema, withoutNulls(document))
      } catch (error) {
        const which = isKappConfig(object) ? `number ${index + 1}` : `in ${object.kind} ${object.metadata.name}`
        throw new PackageError(`the kapp Config ${which}: ${toError(error).message}`)
      }
    })
  return {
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
