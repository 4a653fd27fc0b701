import { Budget, activate, defaultLimits } from './budget.js'
import { TemplateError, locate } from './errors.js'
import { quoteName } from './format/quote.js'
import { functionTable } from './functions/table.js'
import { failureOf } from './run/calls.js'
import { Frame, Machine, type Routine } from './run/machine.js'
import { MissingValues } from './run/missing.js'
import { type Escape, compile } from './run/statements.js'
import { describe } from './syntax/nodes.js'
import { parse } from './syntax/parser.js'
import type { ParseOptions, RenderOptions, Template, TemplateLimits } from './types.js'
import { decode, encode } from './values/bytes.js'
import { importValue } from './values/host.js'

/**
 * Parses a Go template once, to render it many times. Throws a `TemplateError` if it is malformed.
 *
 * @example
 * const greeting = parseTemplate('Hello, {{ .name | title }}')
 * await greeting.render({ name: 'ada' }) // 'Hello, Ada'
 */
export function parseTemplate<Context = unknown>(text: string, options: ParseOptions<Context> = {}): Template<Context> {
  const { name = 'tmpl', missingKey = 'default' } = options
  const limits = limitsOf(options.limits)
  checkInput(text, name, missingKey, limits)
  const functionNamed = functionTable(options)
  const { templates, actions } = parse(text, {
    name,
    mostTokens: limits.tokens,
    delimiters: [options.delimiters?.[0] || '{{', options.delimiters?.[1] || '}}'],
    isFunction: (candidate) => functionNamed(candidate) !== undefined,
  })
  const routines = new Map<string, Routine>()
  for (const [defined, body] of templates) {
    const operations = compile(body, { functionNamed, missingKey }, options.escape as Escape | undefined)
    routines.set(defined, { name: defined, operations })
  }
  const main = routines.get(encode(name)) as Routine

  async function render(data?: unknown, given: RenderOptions<Context> = {}): Promise<string> {
    const { context, signal, now, usage, missingValues = 'allow' } = given
    if (missingValues !== 'allow' && missingValues !== 'refuse')
      throw new TypeError(`unknown missingValues "${String(missingValues)}": use allow or refuse`)
    signal?.throwIfAborted()
    const budget = new Budget(given.limits ? limitsOf(given.limits, limits) : limits, now, signal)
    let machine: Machine | undefined
    try {
      activate(budget)
      const missing = missingValues === 'refuse' ? new MissingValues() : undefined
      machine = new Machine(new Frame(main, importValue(data) ?? undefined), budget, context, routines, missing)
      return decode(await machine.run())
    } catch (error) {
      signal?.throwIfAborted()
      throw renderError(error, machine, name, text)
    } finally {
      if (usage) usage.steps += budget.steps
      if (usage) usage.busyMs += budget.busyMs
    }
  }
  return Object.freeze({ actions, render })
}

/**
 * Renders a Go template that may use Sprig's functions. Rejects with a `TemplateError` if that fails.
 *
 * @example
 * await renderTemplate('{{ range .ports }}{{ add . 1 }} {{ end }}', { ports: [80, 443] }) // '81 444 '
 */
export async function renderTemplate<Context = unknown>(
  text: string,
  data?: unknown,
  options: ParseOptions<Context> & RenderOptions<Context> = {},
): Promise<string> {
  return parseTemplate(text, options).render(data, options)
}

function limitsOf(chosen: Partial<TemplateLimits> = {}, defaults = defaultLimits): Required<TemplateLimits> {
  const limits = { ...defaults }
  for (const [key, value] of Object.entries(chosen)) {
    if (!Object.hasOwn(limits, key))
      throw new TypeError(`unknown limit "${key}": use ${Object.keys(limits).join(', ')}`)
    if (value === undefined) continue
    if (typeof value !== 'number' || !(value >= 0)) throw new TypeError(`limits.${key} must be a number, 0 or more`)
    limits[key as keyof TemplateLimits] = value
  }
  return limits
}

function checkInput(text: string, name: string, missingKey: string, limits: TemplateLimits): void {
  if (typeof text !== 'string') throw new TypeError(`a template must be a string, not ${typeof text}`)
  if (!['default', 'invalid', 'zero', 'error'].includes(missingKey)) {
    throw new TypeError(`unknown missingKey "${missingKey}": use default, invalid, zero or error`)
  }
  if (text.length > limits.source) {
    const message = `template: ${name}:1: exceeded maximum template size (${limits.source} characters)`
    throw new TemplateError(message, { phase: 'parse', text, offset: 0, limit: 'source' })
  }
}

function renderError(error: unknown, machine: Machine | undefined, name: string, text: string): TemplateError {
  const { message, limit, cause } = failureOf(error)
  const offset = machine?.at?.at ?? 0
  const { line, column } = locate(text, offset)
  const place = machine?.at
    ? `:${line}:${column}: ${decode(`executing ${quoteName(machine.frame.routine.name)} at <${describe(machine.at)}>`)}`
    : ''
  const details = { phase: 'execute', text, offset, limit, cause } as const
  return new TemplateError(`template: ${name}${place}: ${decode(message)}`, details)
}
