import { isRecord, toError, UnknownKindError } from '../../../index.js'
import { go, parseTemplate, TemplateError, type Template, type TemplateAction } from '../../../template/index.js'
import { ALLOW_MISSING_ANNOTATION, isTrue, TEMPLATE_ERROR_ANNOTATION, type Definition, type Strings } from '../api.js'
import type { Cipher } from '../encryption.js'
import { assemble, AssemblyError } from './assemble.js'
import { FULL, LimitError, Usage } from './cost.js'
import { ENCRYPTING, functionContext, hubFunctions, plainLookup, type FunctionContext } from './functions.js'
import { CLOSE, layOut, OPEN, type Layout, type Slot } from './layout.js'
import { UnavailableError, type LookupScope } from './lookups.js'
import { applyEdits, offsetBefore, rewrite, type Edit } from './rewrite.js'
import { Sealer, SealingError } from './sealing.js'

/** A place in a definition, in terms that hold however its file quotes or folds the string. */
export interface Location extends Pick<Slot, 'path' | 'role'> {
  /** Which `{{hub` of that string, from 0. */
  readonly action: number
  /** How many lines into that action. */
  readonly line: number
}

/** Why one definition could not be rendered. */
export interface Failure {
  /** For the error annotation. */
  readonly message: string
  /** The same without the definition's JSON. */
  readonly cause: string
  readonly at?: Location | undefined
  /** Whether a larger allowance might have let it render. */
  readonly isLimit?: boolean
  /** Whether it read a kind that discovery does not list. */
  readonly isUnknownKind?: boolean
}

export interface RenderInput {
  readonly scope: LookupScope
  readonly policy: {
    readonly name: string
    readonly namespace: string
    readonly labels?: Strings
    readonly annotations?: Strings
  }
  readonly clusterLabels: Strings | undefined
  /** Called only if the definition encrypts. What it throws, the render throws. */
  readonly cipher: () => Promise<Cipher>
  readonly signal: AbortSignal | undefined
  /** Shared by the definitions of a replica. Default: the full allowance, unused. */
  readonly usage?: Usage
}

export interface Dialect {
  /** Functions that fail when called. Default: only `env`, `expandenv` and `getHostByName` do. */
  readonly deniedFunctions?: readonly string[] | undefined
  /** Prints a missing value as the original does, where the definition would fail. Default false. */
  readonly allowMissingValues?: boolean | undefined
  /** Leaves what `lookup` reads from a Secret unencrypted, as the original does. Default false. */
  readonly plainSecretLookups?: boolean | undefined
}

/** `iv` is set if the definition encrypts. */
export type Rendered =
  { readonly definition: Definition; readonly iv: string | undefined } | { readonly failure: Failure }

/** A definition with hub templates, parsed once for all clusters. */
export interface CompiledDefinition {
  readonly usesClusterLabels: boolean
  /** About how much memory it takes. */
  readonly bytes: number
  /** Each action with its text, in the order that they run. Empty after a syntax error. */
  readonly actions: readonly (TemplateAction & { readonly text: string })[]
  /** Throws `UnavailableError` where trying again may help. */
  render(input: RenderInput): Promise<Rendered>
}

interface Context extends FunctionContext {
  readonly sealer: Sealer
}

const JSON_SHOWN = 160
const CAUSE_SHOWN = 4096
const MOST_TOKENS = 50_000
const BYTES_PER_TOKEN = 300
const BYTES_PER_DEFINITION = 8192

function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length).replace(/[\ud800-\udbff]$/, '')}...`
}

function hasCause(error: unknown, test: (error: Error) => boolean): boolean {
  return error instanceof Error && (test(error) || hasCause(error.cause, test))
}

const isLimit = (error: Error): boolean =>
  error instanceof LimitError || (error instanceof TemplateError && !!error.limit)

function locate({ text, slots }: Layout, offset: number): Location | undefined {
  const slot = slots.findLast(({ start }) => start <= offset)
  if (!slot) return undefined
  const opened = text.slice(slot.start, Math.min(offset + OPEN.length, slot.end)).split(OPEN)
  const [action = ''] = (opened.at(-1) ?? '').slice(0, -OPEN.length).split(CLOSE)
  return {
    path: slot.path,
    role: slot.role,
    action: Math.max(opened.length - 2, 0),
    line: action.split('\n').length - 1,
  }
}

function escape(text: string, action: TemplateAction, { sealer }: Context, isSensitive: boolean): string {
  return isSensitive ? sealer.hide(text, action) : text
}

export function compile(definition: Definition, json: string, dialect: Dialect): CompiledDefinition {
  const shown = shorten(json, JSON_SHOWN)
  const parse = (text: string): Template<Context> =>
    parseTemplate<Context>(text, {
      delimiters: [OPEN, CLOSE],
      functions: dialect.plainSecretLookups ? { ...hubFunctions, lookup: plainLookup } : hubFunctions,
      deny: dialect.deniedFunctions,
      escape,
      limits: { tokens: MOST_TOKENS },
    })
  let layout = layOut(definition)
  let edits: readonly Edit[] = []

  function fail(prefix: string, error: unknown): Rendered {
    const text = toError(error).message
    // The fence differs from one process to the next, and a message that did would be written again.
    const cause = shorten(text.replaceAll(layout.fence.slice(1, -1), '').replaceAll('\0', ''), CAUSE_SHOWN)
    let at: Location | undefined
    if (error instanceof TemplateError) at = locate(layout, offsetBefore(edits, error.offset))
    if (error instanceof AssemblyError && error.slot) at = locate(layout, error.slot.start)
    if (error instanceof SealingError) {
      const slot = layout.slots.find(({ path }) => error.path.every((step, i) => path[i] === step))
      at = slot && locate(layout, slot.start)
    }
    const isUnknownKind = hasCause(error, (each) => each instanceof UnknownKindError)
    return { failure: { message: `${prefix}: ${cause}`, cause, at, isLimit: hasCause(error, isLimit), isUnknownKind } }
  }

  let template: Template<Context>
  let actions: CompiledDefinition['actions']
  try {
    template = parse(layout.text)
    actions = template.actions.map((action) => ({ ...action, text: layout.text.slice(action.start, action.end) }))
    const rewritten = rewrite(layout, template.actions)
    layout = { ...layout, slots: rewritten.slots }
    edits = rewritten.edits
    if (edits.length > 0) template = parse(applyEdits(layout.text, edits))
  } catch (error) {
    const failed = fail(`failed to parse the template JSON string ${shown}`, error)
    // It is charged for the most that its parse can have cost, so that many such cannot add up.
    return failing(failed, BYTES_PER_DEFINITION + Math.min(json.length / 4, MOST_TOKENS) * BYTES_PER_TOKEN)
  }

  async function render(input: RenderInput): Promise<Rendered> {
    const { scope, policy, clusterLabels, cipher, signal, usage = new Usage(FULL) } = input
    const { limits, yamlTokens } = usage.allowance
    const { name, namespace, labels = {}, annotations = {} } = policy
    const data = go.struct('propagator.templateCtx', {
      ManagedClusterName: scope.cluster,
      ManagedClusterLabels: go.stringMap(clusterLabels ?? {}),
      PolicyMetadata: { name, namespace, labels: go.stringMap(labels), annotations: go.stringMap(annotations) },
    })
    const allowsMissing = dialect.allowMissingValues || isTrue(annotations[ALLOW_MISSING_ANNOTATION])
    const missingValues = allowsMissing ? 'allow' : 'refuse'
    const sealer = new Sealer()
    let used = encrypts ? await cipher() : undefined
    if (used) sealer.useCipher(used)
    let output: string
    try {
      usage.assertLeft()
      const context = Object.assign(functionContext(scope, yamlTokens), { sealer })
      output = await template.render(data, { context, signal, limits, usage, missingValues })
    } catch (error) {
      signal?.throwIfAborted()
      // Without its cause, which is logged and may name an object after a Secret's value.
      if (hasCause(error, (cause) => cause instanceof UnavailableError))
        throw new UnavailableError((error as Error).message)
      return fail(`failed to resolve the template ${shown}`, error)
    }
    // Only now is it known whether a `lookup` has printed anything of a Secret.
    if (sealer.hasHidden) sealer.useCipher((used ??= await cipher()))
    const startedAt = performance.now()
    try {
      const build = (text: string): Definition => assemble(definition, layout, text, { tokensLeft: yamlTokens })
      const rendered = used ? sealer.finish(output, build) : build(output)
      usage.keepResult(rendered)
      return { definition: rendered, iv: used?.iv }
    } catch (error) {
      return fail('failed to convert the resolved template to JSON', error)
    } finally {
      usage.busyMs += performance.now() - startedAt
    }
  }

  const encrypts = actions.some(({ functions }) => functions.some((name) => ENCRYPTING.has(name)))
  const tokens = actions.reduce((sum, { text }) => sum + (text.match(/\w+|[^\w\s]/g)?.length ?? 0), 0)
  const bytes = BYTES_PER_DEFINITION + 4 * json.length + tokens * BYTES_PER_TOKEN
  return { usesClusterLabels: json.includes('ManagedClusterLabels'), actions, bytes, render }
}

/** Stands for a definition that is not even parsed. */
export function refused(message: string): CompiledDefinition {
  return failing({ failure: { message, cause: message, isLimit: true } }, 0)
}

function failing(failed: Rendered, bytes: number): CompiledDefinition {
  return { usesClusterLabels: false, actions: [], bytes, render: async () => failed }
}

export function annotate(definition: Definition, key: string, value: string): Definition {
  const metadata = isRecord(definition.metadata) ? definition.metadata : {}
  const annotations = isRecord(metadata.annotations) ? metadata.annotations : {}
  return { ...definition, metadata: { ...metadata, annotations: { ...annotations, [key]: value } } }
}

export function markFailed(definition: Definition, { message }: Failure): Definition {
  return annotate(definition, TEMPLATE_ERROR_ANNOTATION, message)
}
