import { isRecord, withBigInts, YAML_V3 } from '../../../index.js'
import { ConfigMap, Node, Secret } from '../../../kinds/index.js'
import { go, type TemplateFunction, type TypedFunction } from '../../../template/index.js'
import { ClusterClaim, compareText, isTrue, type Strings } from '../api.js'
import { decodeBase64 } from './base64.js'
import { LimitError } from './cost.js'
import { lookUpMany, lookUpOne, type LookupScope } from './lookups.js'
import { EXTRA_INDENT } from './rewrite.js'
import { emitYaml } from './yaml/emit.js'
import { parseDocument, type TokenBudget } from './yaml/parse.js'

/** What one render of one definition gives its functions. */
export interface FunctionContext extends TokenBudget {
  readonly scope: LookupScope
  /** The engine cannot see into these functions, so they count their own work. */
  charactersLeft: number
  listedLeft: number
}

type HubFunction = TypedFunction<FunctionContext>

const CHARACTER_BUDGET = 4 * 2 ** 20
const MOST_LISTED = 1_000_000
/** The functions whose results are always sensitive, and so are encrypted when they are printed. */
export const ENCRYPTING: ReadonlySet<string> = new Set(['fromSecret', 'copySecretData', 'protect'])

const ROLE_PREFIX = 'node-role.kubernetes.io/'
const LARGEST_INT = 2n ** 63n - 1n

export function functionContext(scope: LookupScope, yamlTokens: number): FunctionContext {
  return { scope, charactersLeft: CHARACTER_BUDGET, listedLeft: MOST_LISTED, tokensLeft: yamlTokens }
}

/** Each call makes a new list, however often it is repeated. */
function counted<T>(context: FunctionContext, items: T[]): T[] {
  if ((context.listedLeft -= items.length) < 0)
    throw new LimitError(`the template exceeds ${MOST_LISTED} listed objects`)
  return items
}

function spend(context: FunctionContext, characters: number): void {
  context.charactersLeft -= characters
  if (context.charactersLeft < 0) throw new Error(`the template exceeds ${CHARACTER_BUDGET} characters of YAML work`)
}

async function dataOf(
  scope: LookupScope,
  secret: boolean,
  namespace: string,
  name: string,
  key?: string,
): Promise<Strings | undefined> {
  if (name === '' || key === '' || (namespace === '' && scope.confinedTo === undefined)) {
    const needed = key === undefined ? 'namespace and name' : 'namespace, name, and key'
    throw new Error(`the input is invalid: ${needed} must be specified`)
  }
  try {
    const object = await lookUpOne<ConfigMap | Secret>(scope, secret ? Secret : ConfigMap, namespace, name)
    if (!object) throw new Error(`${secret ? 'secrets' : 'configmaps'} "${name}" not found`)
    return object.data
  } catch (cause) {
    const what = secret ? 'failed to get the secret' : 'failed getting the ConfigMap'
    throw new Error(`${what} ${name} from ${namespace || scope.confinedTo}: ${(cause as Error).message}`, { cause })
  }
}

const readKey = (secret: boolean): HubFunction => ({
  params: ['string', 'string', 'string'],
  sensitive: secret,
  async call(context, namespace: string, name: string, key: string) {
    const data = (await dataOf(context.scope, secret, namespace, name, key)) ?? {}
    if (Object.hasOwn(data, key)) return data[key] ?? ''
    const owner = `${secret ? 'Secret' : 'ConfigMap'} ${namespace || context.scope.confinedTo}/${name}`
    return go.missing('', `the ${owner} has no key ${JSON.stringify(key)}`)
  },
})

/** As Go's `json.Marshal` writes a string. */
function goJson(text: string): string {
  return JSON.stringify(text).replace(
    /[<>&\u2028\u2029]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}

/** An object's `data` as Go writes it in JSON, with each value passed through `convert`. */
export function dataJson(data: Strings | null | undefined, convert = (value: string): string => value): string {
  if (!data) return 'null'
  const entries = Object.entries(data).sort(([a], [b]) => compareText(a, b))
  return `{${entries.map(([key, value]) => `${goJson(key)}:${goJson(convert(value))}`).join()}}`
}

const copyData = (secret: boolean): HubFunction => ({
  params: ['string', 'string'],
  sensitive: secret,
  call: async ({ scope }, namespace: string, name: string) => dataJson(await dataOf(scope, secret, namespace, name)),
})

const claim = (required: boolean): HubFunction => ({
  params: ['string'],
  async call({ scope }, name: string) {
    if (name === '') throw new Error('a claim name must be provided')
    const found = await lookUpOne(scope, ClusterClaim, '', name)
    if (!found && required) throw new Error(`clusterclaims.cluster.open-cluster-management.io "${name}" not found`)
    if (isRecord(found?.spec) && typeof found.spec.value === 'string') return found.spec.value
    return go.missing('', `the ClusterClaim ${JSON.stringify(name)} ${found ? 'has no value' : 'does not exist'}`)
  },
})

async function nodesWithExactRoles(scope: LookupScope, names: readonly string[]): Promise<unknown[]> {
  const labels = names.flatMap((name) => (name.trim() ? ROLE_PREFIX + name.trim() : []))
  if (labels.length === 0) throw new Error('the input is invalid: at least one name must be specified')
  const allowed = new Set([...labels, `${ROLE_PREFIX}worker`])
  const nodes = await lookUpMany(scope, Node, '', labels.join())
  return nodes.filter(({ metadata }) =>
    Object.keys(metadata.labels ?? {}).every((label) => !label.startsWith(ROLE_PREFIX) || allowed.has(label)),
  )
}

/** The reasons quote no value, which may be a Secret's. */
const notAnInt = (name: string, standIn: bigint): unknown =>
  go.missing(go.int(standIn), `${name} was given a value that is not a 64-bit number`)

const fits = (value: bigint | undefined): value is bigint =>
  value !== undefined && value <= LARGEST_INT && value >= -LARGEST_INT - 1n

const goInt = (value: bigint | undefined): unknown => (fits(value) ? go.int(value) : notAnInt('toInt', 0n))

/** Past the range of an int, Go gives the nearest end of it. */
function atoi(text: string): unknown {
  const value = /^[-+]?\d{1,1000}$/.test(text) ? BigInt(text) : undefined
  if (value === undefined) return notAnInt('atoi', 0n)
  return fits(value) ? go.int(value) : notAnInt('atoi', (value as bigint) > 0n ? LARGEST_INT : -LARGEST_INT - 1n)
}

function toBool(text: string): unknown {
  if (isTrue(text)) return true
  return /^(?:0|f|F|false|False|FALSE|)$/.test(text)
    ? false
    : go.missing(false, 'toBool was given neither true nor false')
}

function base64dec(text: string): unknown {
  const bytes = decodeBase64(text)
  return typeof bytes === 'string' ? go.missing(bytes, `base64dec was given ${bytes}`) : bytes
}

function toInteger(value: unknown): bigint | undefined {
  if (typeof value === 'string')
    return YAML_V3.parseInteger(value.replace(/\.\d*$/, '').replace(/(?<=\w)_(?=[\da-f])/gi, ''))
  if (typeof value === 'number') return Number.isFinite(value) ? BigInt(Math.trunc(value)) : undefined
  return typeof value === 'bigint' || typeof value === 'boolean' ? BigInt(value) : undefined
}

const ofString = (call: (text: string) => unknown): HubFunction => ({
  params: ['string'],
  call: (_context, text: string) => call(text),
})

const base64enc: HubFunction = {
  params: ['bytes'],
  call: (_context, bytes: Uint8Array) => Buffer.from(bytes).toString('base64'),
}

const toYaml: HubFunction = {
  params: ['exact'],
  call(context, value: unknown) {
    const text = emitYaml(value)
    spend(context, text.length)
    return text
  },
}

const fromYaml: HubFunction = {
  params: ['string'],
  call(context, text: string) {
    spend(context, text.length)
    const number = (value: bigint | number): unknown => (typeof value === 'bigint' ? go.int(value) : go.float(value))
    return parseDocument(text, { number, anyKeys: true, budget: context })
  },
}

const lookup: HubFunction = {
  params: ['string', 'string', 'string', 'string'],
  rest: 'string',
  // All of the object, since an annotation can hold a copy of its data.
  sensitive: (apiVersion: string, kind: string) => apiVersion === Secret.apiVersion && kind === Secret.kind,
  async call(context, apiVersion: string, kind: string, namespace: string, name: string, ...selectors: string[]) {
    const { scope } = context
    if (name !== '') {
      const found = withBigInts(await lookUpOne(scope, { apiVersion, kind }, namespace, name))
      return found ?? go.missing(go.nilMap, `lookup finds no ${kind} ${JSON.stringify(name)}`)
    }
    const items = await lookUpMany(scope, { apiVersion, kind }, namespace, selectors.filter(Boolean).join())
    return withBigInts({ items: counted(context, items) })
  },
}

/** Replaces `lookup` for those who opt out of its encryption. */
export const plainLookup: HubFunction = { ...lookup, sensitive: false }

/** The dialect's own functions, which replace Sprig's of the same name. */
export const hubFunctions: Readonly<Record<string, TemplateFunction<FunctionContext>>> = {
  fromConfigMap: readKey(false),
  fromSecret: readKey(true),
  copyConfigMapData: copyData(false),
  copySecretData: copyData(true),
  fromClusterClaim: claim(true),
  lookupClusterClaim: claim(false),
  lookup,
  getNodesWithExactRoles: {
    params: [],
    rest: 'string',
    call: async (context: FunctionContext, ...roles: string[]) => ({
      items: counted(context, await nodesWithExactRoles(context.scope, roles)),
    }),
  },
  hasNodesWithExactRoles: {
    params: [],
    rest: 'string',
    call: async ({ scope }: FunctionContext, ...roles: string[]) =>
      (await nodesWithExactRoles(scope, roles)).length > 0,
  },
  protect: { ...ofString((text) => text), sensitive: true },
  base64enc,
  b64enc: base64enc,
  base64dec: ofString(base64dec),
  b64dec: ofString(base64dec),
  indent: {
    params: ['int', 'string'],
    call(context: FunctionContext, spaces: number, text: string) {
      const width = spaces + EXTRA_INDENT
      if (width < 0) throw new Error('strings: negative Repeat count')
      const lines = text.split('\n')
      spend(context, width * lines.length)
      return lines.join(`\n${' '.repeat(width)}`).trim()
    },
  },
  autoindent: ofString(() => {
    throw new Error('an unexpected error occurred where autoindent could not be processed')
  }),
  atoi: ofString(atoi),
  toInt: { params: ['exact'], call: (_context: FunctionContext, value: unknown) => goInt(toInteger(value)) },
  toBool: ofString(toBool),
  toLiteral: ofString((text) => {
    if (text.includes('\n')) throw new Error('new lines are not allowed in the string passed to the toLiteral function')
    return text
  }),
  toYaml,
  toYAML: toYaml,
  fromYaml,
  fromYAML: fromYaml,
  fromJSON: 'fromJson',
  toJSON: 'toJson',
  toRawJSON: 'toRawJson',
  mustFromJSON: 'mustFromJson',
  mustToJSON: 'mustToJson',
  mustToRawJSON: 'mustToRawJson',
}
