// To whom an export offers its Secret.
import { type Kind, keyText, type ObjectKey, type RunContext, TerminalError } from '../../../index.js'
import { Namespace, Secret } from '../../../kinds/index.js'
import { print, selectIfPresent, stepsUpTo } from '../jsonpath/select.js'
import { parsePath } from '../jsonpath/syntax.js'
import type { Requirement, SecretExport } from '../kinds.js'

type Grounds = readonly [SecretExport] | readonly [SecretExport, Namespace]

export interface Offer {
  readonly route: Route
  readonly grounds: Grounds
  readonly secret: Secret
}

/** From the export of that key to a namespace. */
export interface Route {
  readonly ctx: RunContext
  readonly exports: Kind<SecretExport>
  readonly key: ObjectKey
  readonly to: string
}

export const EVERYBODY = '*'
const EXCLUDED = 'secretgen.carvel.dev/excluded-from-wildcard-matching'
/** A selector runs in the turns of the namespaces that it is tried on, so it must be cheap. */
const MOST_KEY_CHARACTERS = 1024
const MOST_STEPS = 10_000

export function targetsOf({ spec }: SecretExport): readonly string[] {
  return spec?.toNamespace ? [...(spec.toNamespaces ?? []), spec.toNamespace] : (spec?.toNamespaces ?? [])
}

const selectorOf = ({ spec }: SecretExport): readonly Requirement[] => spec?.dangerousToNamespacesSelector ?? []

export const isBroad = (source: SecretExport): boolean =>
  targetsOf(source).includes(EVERYBODY) || selectorOf(source).length > 0

/** Throws for a mistake, after which nobody can tell whom the export is meant for. */
export function assertValid(source: SecretExport): void {
  const fail = (why: string): TerminalError => new TerminalError(`the export ${keyText(source.metadata)} ${why}`)
  if (targetsOf(source).includes('')) throw fail('has an empty name in toNamespaces')
  if (selectorOf(source).reduce((sum, { key }) => sum + key.length, 0) > MOST_KEY_CHARACTERS)
    throw fail(`has over ${MOST_KEY_CHARACTERS} characters in the keys of its selectors`)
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

function reaches(source: SecretExport, namespace: Namespace): boolean {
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

/** The export, and the Namespace if that decides too. */
export async function findGrounds({ ctx, exports, key, to }: Route, live: boolean): Promise<Grounds | undefined> {
  // Its status follows the Secret, which is held too.
  const source = await ctx.get(exports, key, { live, rerunIf: isEdited })
  if (!source || source.metadata.deletionTimestamp) return undefined
  assertValid(source)
  if (targetsOf(source).includes(to)) return [source]
  if (!isBroad(source)) return undefined
  const namespace = await ctx.get(Namespace, { name: to }, { live })
  if (!namespace) throw new TerminalError(`the namespace ${to} is not found`)
  return reaches(source, namespace) ? [source, namespace] : undefined
}

/** It throws when in doubt. A cache can be late, so the server must confirm the end of an offer that `wasTaken`. */
export async function findOffer(route: Route, wasTaken: boolean): Promise<Offer | undefined> {
  for (const live of wasTaken ? [false, true] : [false]) {
    const grounds = await findGrounds(route, live)
    const secret = grounds && (await route.ctx.get(Secret, route.key, { live }))
    if (secret) return { route, grounds, secret }
  }
  return undefined
}

export const WEIGHT = 'secretgen.carvel.dev/weight'

export function isEdited({ metadata: before }: SecretExport, { metadata: after }: SecretExport): boolean {
  return before.generation !== after.generation || before.annotations?.[WEIGHT] !== after.annotations?.[WEIGHT]
}
