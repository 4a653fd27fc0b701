import { ConfigError } from './errors.js'
import { fieldValue } from './field-labels.js'
import type { KubeObject } from './object.js'

interface LabelExpression {
  readonly key: string
  readonly operator: string
  readonly values?: readonly string[] | undefined
}

interface StructuredSelector {
  readonly matchLabels?: Readonly<Record<string, string>> | undefined
  readonly matchExpressions?: readonly LabelExpression[] | undefined
}

/** Text such as `app=web,tier in (a,b)`, exact labels such as `{ app: 'web' }`, or a Kubernetes `LabelSelector`. */
export type LabelSelector = string | Readonly<Record<string, string>> | StructuredSelector

/** Text such as `status.phase!=Failed`, or exact values such as `{ 'spec.nodeName': name }`, which are escaped. */
export type FieldSelector = string | Readonly<Record<string, string>>

type Labels = Readonly<Record<string, string>> | undefined

export interface LabelRequirement {
  readonly key: string
  readonly operator: keyof typeof LABEL_TESTS
  readonly values: readonly string[]
  /** The canonical spelling, equal for equal requirements. */
  readonly text: string
}

export interface FieldRequirement {
  readonly label: string
  readonly equal: boolean
  readonly value: string
  readonly text: string
}

type LabelTest = (value: string | undefined, values: readonly string[]) => boolean

const LABEL_TESTS = {
  In: (value, values) => value !== undefined && values.includes(value),
  NotIn: (value, values) => value === undefined || !values.includes(value),
  Exists: (value) => value !== undefined,
  DoesNotExist: (value) => value === undefined,
  Gt: (value, [bound]) => INTEGER.test(value ?? '') && Number(value) > Number(bound),
  Lt: (value, [bound]) => INTEGER.test(value ?? '') && Number(value) < Number(bound),
} satisfies Record<string, LabelTest>

const INTEGER = /^\d+$/
const LABEL_VALUE = /^([a-z\d]([\w.-]{0,61}[a-z\d])?)?$/i
const LABEL_KEY = /^([a-z\d.-]{1,253}\/)?[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/
const LABEL_TERM = /^(!?)\s*([^\s!=<>(),]+)(?:\s*(==|!=|=|<|>)\s*(\S*)|\s+(in|notin)\s*\(([^()]*)\))?$/
const OPERATORS: Record<string, string> = {
  '=': 'In',
  '==': 'In',
  in: 'In',
  '!=': 'NotIn',
  notin: 'NotIn',
  '>': 'Gt',
  '<': 'Lt',
}

/** No request can carry more: the API server reads 1 MiB of headers, and a URL triples some characters. */
const LONGEST_SELECTOR = 1_000_000

function checkLength(selector: string, type: 'label' | 'field'): void {
  if (selector.length > LONGEST_SELECTOR)
    throw new ConfigError(`invalid ${type} selector: it is longer than ${LONGEST_SELECTOR} characters`)
}

function spell(key: string, operator: string, values: readonly string[]): string | undefined {
  const [only] = values.length === 1 ? values : []
  if (values.length === 0) return operator === 'Exists' ? key : operator === 'DoesNotExist' ? `!${key}` : undefined
  if (operator === 'In') return only === undefined ? `${key} in (${values.join(',')})` : `${key}=${only}`
  if (operator === 'NotIn') return only === undefined ? `${key} notin (${values.join(',')})` : `${key}!=${only}`
  if (!INTEGER.test(only ?? '')) return undefined
  return operator === 'Gt' ? `${key}>${only}` : operator === 'Lt' ? `${key}<${only}` : undefined
}

function labelRequirement({ key, operator, values: given = [] }: LabelExpression): LabelRequirement {
  const values = [...new Set(given)].sort()
  if (!LABEL_KEY.test(key)) throw new ConfigError(`invalid label selector: ${JSON.stringify(key)} is not a label key`)
  for (const value of values) {
    if (typeof value === 'string' && LABEL_VALUE.test(value)) continue
    throw new ConfigError(`invalid label selector: ${JSON.stringify(value)} is not a label value`)
  }
  const text = spell(key, operator, values)
  if (!text)
    throw new ConfigError(`invalid label selector: "${key}" cannot take ${operator} with [${values.join(', ')}]`)
  return { key, operator: operator as LabelRequirement['operator'], values, text }
}

function parseLabelTerm(term: string): LabelExpression {
  const [, negated, key, comparison, value = '', membership, set] = LABEL_TERM.exec(term.trim()) ?? []
  const symbol = comparison ?? membership
  if (!key || (negated && symbol)) throw new ConfigError(`invalid label selector: cannot read ${JSON.stringify(term)}`)
  if (!symbol) return { key, operator: negated ? 'DoesNotExist' : 'Exists' }
  return { key, operator: OPERATORS[symbol] ?? symbol, values: set?.split(',').map((item) => item.trim()) ?? [value] }
}

function labelExpressions(selector: LabelSelector): readonly LabelExpression[] {
  if (typeof selector === 'string') {
    checkLength(selector, 'label')
    const terms = selector.trim() ? selector.match(/(?<=^|,)(?:\([^()]*\)|[^,])*/g) : []
    return terms?.map(parseLabelTerm) ?? []
  }
  // A label may itself be called `matchLabels`; its value is then a string.
  const structured = ['matchLabels', 'matchExpressions'].some(
    (field) => field in selector && typeof Reflect.get(selector, field) !== 'string',
  )
  const { matchLabels, matchExpressions } = (structured ? selector : { matchLabels: selector }) as StructuredSelector
  const exact = Object.entries(matchLabels ?? {}).map(([key, value]) => ({ key, operator: 'In', values: [value] }))
  return [...exact, ...(matchExpressions ?? [])]
}

export function parseLabels(selector: LabelSelector | undefined): LabelRequirement[] {
  return selector === undefined ? [] : labelExpressions(selector).map(labelRequirement)
}

export function satisfiesLabels(requirements: readonly LabelRequirement[], labels: Labels): boolean {
  return requirements.every(({ key, operator, values }) =>
    LABEL_TESTS[operator](labels && Object.hasOwn(labels, key) ? labels[key] : undefined, values),
  )
}

/**
 * Whether labels satisfy a selector, as the API server would judge. Throws `ConfigError` for an invalid selector.
 *
 * @example
 * matchesLabels('app=web,tier notin (db)', pod.metadata.labels)
 */
export function matchesLabels(selector: LabelSelector, labels: Labels): boolean {
  return satisfiesLabels(parseLabels(selector), labels)
}

export function fieldRequirement(label: string, equal: boolean, value: string): FieldRequirement {
  if (!/^[\w./-]+$/.test(label))
    throw new ConfigError(`invalid field selector: ${JSON.stringify(label)} is not a field`)
  return { label, equal, value, text: `${label}${equal ? '=' : '!='}${value.replace(/[\\,=]/g, '\\$&')}` }
}

export function parseFields(selector: FieldSelector | undefined): FieldRequirement[] {
  if (typeof selector !== 'string') {
    return Object.entries(selector ?? {}).map(([label, value]) => fieldRequirement(label, true, value))
  }
  checkLength(selector, 'field')
  return (selector.match(/(?:\\.|[^,])+/gs) ?? []).map((term) => {
    const [, label, operator, value = ''] = /^([^!=]+)(!=|==|=)(.*)$/s.exec(term) ?? []
    if (!label) throw new ConfigError(`invalid field selector: cannot read ${JSON.stringify(term)}`)
    return fieldRequirement(label.trim(), operator !== '!=', value.replace(/\\(.)/gs, '$1'))
  })
}

export function satisfiesFields(requirements: readonly FieldRequirement[], object: KubeObject): boolean {
  return requirements.every(({ label, equal, value }) => (fieldValue(object, label) === value) === equal)
}

/** The canonical text of requirements: sorted, and without repeats. */
export function selectorText(requirements: readonly { readonly text: string }[]): string {
  return [...new Set(requirements.map(({ text }) => text))].sort().join(',')
}
