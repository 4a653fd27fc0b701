// To whom an export offers its Secret.
import { type Kind, keyText, type ObjectKey, type RunContext, TerminalError } from '../../../index.js'
import { Namespace, Secret } from '../../../kinds/index.js'
import { print, selectIfPresent, stepsUpTo } from '../jsonpath/select.js'
import { parsePath } from '../jsonpath/syntax.js'
import type { Requirement, SecretExport } from '../kinds.js'

export interface Offer {
  readonly source: SecretExport
  readonly secret: Secret
  /** Whether the export names the namespace, where others reach it through `*` or a selector. */
  readonly isByName: boolean
}

export const EVERYBODY = '*'
const EXCLUDED = 'secretgen.carvel.dev/excluded-from-wildcard-matching'
/** A selector runs in the turns of the namespaces that it is tried on, so it must be cheap. */
const MOST_REQUIREMENTS = 32
const MOST_STEPS = 10_000

export function targetsOf({ spec }: SecretExport): readonly string[] {
  return spec?.toNamespace ? [...(spec.toNamespaces ?? []), spec.toNamespace] : (spec?.toNamespaces ?? [])
}

export const selectorOf = ({ spec }: SecretExport): readonly Requirement[] => spec?.dangerousToNamespacesSelector ?? []

export const isBroad = (source: SecretExport): boolean =>
  targetsOf(source).includes(EVERYBODY) || selectorOf(source).length > 0

/** Throws for a mistake, after which nobody can tell whom the export is meant for. */
export function assertValid(source: SecretExport): void {
  const fail = (why: string): TerminalError => new TerminalError(`the export ${keyText(source.metadata)} ${why}`)
  if (targetsOf(source).includes('')) throw fail('has an empty name in toNamespaces')
  if (selectorOf(source).length > MOST_REQUIREMENTS) throw fail(`has over ${MOST_REQUIREMENTS} selectors`)
  for (const [index, { key, operator, values = [] }] of selectorOf(source).entries()) {
    if (operator.endsWith('In') !== values.length > 0)
      throw fail(`has a wrong selector ${index + 1}: In and NotIn need values, and the other operators take none`)
    try {
      parsePath(`.${key}`)
    } catch (error) {
      throw fail(`has a wrong key in selector ${index + 1}: ${(error as Error).message}`)
    }
  }
}

export function reaches(source: SecretExport, namespace: Namespace): boolean {
  if (targetsOf(source).includes(EVERYBODY) && namespace.metadata.annotations?.[EXCLUDED] === undefined) return true
  const spend = stepsUpTo(MOST_STEPS)
  const printed = (value: unknown): string => {
    const text = print(value)
    spend(text.length >> 6)
    return text
  }
  const holds = ({ key, operator, values = [] }: Requirement): boolean => {
    const value = selectIfPresent(parsePath(`.${key}`), namespace, spend)
      .map(printed)
      .join(' ')
    return operator.endsWith('In') ? values.includes(value) === (operator === 'In') : !value !== (operator === 'Exists')
  }
  return selectorOf(source).length > 0 && selectorOf(source).every(holds)
}

/**
 * What the export of that key offers to a namespace. It throws when in doubt. A cache can be late, so only with `live`
 * is `undefined` a proof that there is no offer.
 */
export async function findOffer(
  ctx: RunContext,
  exports: Kind<SecretExport>,
  key: ObjectKey,
  to: string,
  { live = false } = {},
): Promise<Offer | undefined> {
  // Its status follows the Secret, which is held too.
  const source = await ctx.get(exports, key, { live, rerunIf: isEdited })
  if (!source || source.metadata.deletionTimestamp) return undefined
  assertValid(source)
  const isByName = targetsOf(source).includes(to)
  if (!isByName) {
    if (!isBroad(source)) return undefined
    const namespace = await ctx.get(Namespace, { name: to }, { live })
    if (!namespace) throw new TerminalError(`the namespace ${to} is not found`)
    if (!reaches(source, namespace)) return undefined
  }
  const secret = await ctx.get(Secret, key, { live })
  return secret && { source, secret, isByName }
}

export const WEIGHT = 'secretgen.carvel.dev/weight'

export function isEdited({ metadata: before }: SecretExport, { metadata: after }: SecretExport): boolean {
  return before.generation !== after.generation || before.annotations?.[WEIGHT] !== after.annotations?.[WEIGHT]
}
