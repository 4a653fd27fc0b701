import { fromBigInts, isRecord, parseExactly, stringifyExactly, YAML_V3 } from '../../../index.js'
import { type Definition } from '../api.js'
import type { Layout, Slot } from './layout.js'
import { doubleQuoted } from './yaml/emit.js'
import { jsonNumber, parseDocument, type TokenBudget } from './yaml/parse.js'

/** Stands for output that only the whole document can give a meaning. */
const SPILLS = Symbol('spills')

/** The output is not a definition. */
export class AssemblyError extends Error {
  constructor(
    cause: unknown,
    /** The likeliest culprit. */
    readonly slot: Slot | undefined,
  ) {
    super((cause as Error).message, { cause })
  }
}

function blaming<T>(slot: Slot | undefined, work: () => T): T {
  try {
    return work()
  } catch (error) {
    throw new AssemblyError(error, slot)
  }
}

// `String.trim` would also take no-break spaces, which YAML keeps.
const trimStart = (text: string): string => text.replace(/^[ \t\r\n]+/, '')

function trimEnd(text: string): string {
  let end = text.length
  while (end > 0 && ' \t\r\n'.includes(text.charAt(end - 1))) end--
  return text.slice(0, end)
}

const trim = (text: string): string => trimEnd(trimStart(text))

/** YAML's folding: one line break becomes a space, and n of them n - 1 newlines. */
function fold(text: string): string {
  if (!/[\r\n]/.test(text)) return text
  const lines = text.split(/\r\n|[\r\n]/)
  const last = lines.pop() ?? ''
  let result = trimEnd(lines.shift() ?? '')
  let blanks = 0
  for (const line of [...lines.map((inner) => trim(inner) || undefined), trimStart(last)]) {
    if (line === undefined) {
      blanks++
    } else {
      result += (blanks === 0 ? ' ' : '\n'.repeat(blanks)) + line
      blanks = 0
    }
  }
  return result
}

function plainValue(text: string): unknown {
  const value = YAML_V3.resolve(fold(trim(text)))
  if (typeof value !== 'bigint' && typeof value !== 'number') return value
  const number = jsonNumber(value)
  return typeof value === 'bigint' ? fromBigInts(value) : number
}

function yamlValue(output: string, budget: TokenBudget): unknown {
  const text = trim(output)
  if (/[\r\n]/.test(text)) return SPILLS
  if (/^([\w.]*|-\d+)$/.test(text)) return plainValue(text)
  try {
    const value: unknown = parseExactly(text)
    // Only then is it certain to have no duplicate key and no rounded number.
    if (stringifyExactly(value) === text) return value
  } catch {
    // It may still be YAML.
  }
  return (parseDocument(`value: ${text}`, { number: jsonNumber, budget }) as { value: unknown }).value
}

/** Puts back the line break and margin after the block's indicator, where `{{hub-` has trimmed them. */
function withHeaderBreak(output: string, { indent }: Slot): string {
  return /^ *\n/.test(output) ? output : `\n${' '.repeat(indent)}${output}`
}

const marginOf = (line: string): number => line.search(/[^ ]|$/)

function blockValue(output: string, slot: Slot): unknown {
  const lines = withHeaderBreak(output, slot).split('\n').slice(1)
  let margin = slot.indent
  if (!slot.header.includes('2')) {
    const first = lines.find((line) => marginOf(line) < line.length) ?? ' '.repeat(output.length)
    margin = Math.max(marginOf(first), slot.indent - 1)
  }
  if (lines.some((line) => marginOf(line) < Math.min(margin, line.length))) return SPILLS
  const text = lines.map((line) => line.slice(margin)).join('\n')
  if (slot.header.endsWith('+')) return text
  let end = text.length
  while (text[end - 1] === '\n') end--
  return text.slice(0, slot.header.endsWith('-') || end === 0 ? end : end + 1)
}

function valueOf(output: string, slot: Slot, budget: TokenBudget): unknown {
  if (slot.style === 'quoted') return fold(output)
  if (slot.style === 'block') return blockValue(output, slot)
  const value = slot.style === 'plain' ? plainValue(output) : yamlValue(output, budget)
  if (slot.role === 'key' && typeof value !== 'string') throw new Error('a key is not a string')
  return value
}

type Container = Record<string | number, unknown>

/** Copies only what lies on the way to a slot; the rest stays shared with the root policy. */
function fill(definition: Definition, slots: readonly Slot[], values: readonly unknown[]): Definition {
  const root: Container = { ...definition }
  const copies = new Set<unknown>()
  // Backwards, so that a key changes after everything beneath it.
  for (let i = slots.length - 1; i >= 0; i--) {
    const { path, role } = slots[i] as Slot
    let parent = root
    for (const step of path.slice(0, -1)) {
      const child = parent[step] as Container
      if (!copies.has(child)) copies.add((parent[step] = Array.isArray(child) ? [...child] : { ...child }))
      parent = parent[step] as Container
    }
    const field = path.at(-1) as string
    if (role !== 'key') {
      parent[field] = values[i]
      continue
    }
    const [key, value] = [values[i] as string, parent[field]]
    delete parent[field]
    if (Object.hasOwn(parent, key)) {
      throw new AssemblyError(new Error(`yaml: mapping key ${stringifyExactly(key)} already defined`), slots[i])
    }
    Object.defineProperty(parent, key, { value, enumerable: true, writable: true, configurable: true })
  }
  return root
}

function yamlText(output: string, slot: Slot, value: unknown): string {
  if (typeof value === 'bigint') return String(value)
  if (value !== SPILLS) return typeof value === 'string' ? doubleQuoted(value) : stringifyExactly(value)
  return slot.style === 'block' ? slot.header + withHeaderBreak(output, slot).replace(/\n$/, '') : output
}

/** Turns a layout's output back into a definition. */
export function assemble(
  definition: Definition,
  { slots, gaps, fence }: Layout,
  output: string,
  budget: TokenBudget,
): Definition {
  const parts = output.split(fence)
  const pieces: { gap: number; output: string; value: unknown }[] = []
  for (let i = 1; i < parts.length; i += 2) {
    const gap = Number.parseInt(parts[i] ?? '', 10)
    const [slot, text = ''] = [slots[gap], parts[i + 1]]
    pieces.push({ gap, output: text, value: slot && blaming(slot, () => valueOf(text, slot, budget)) })
  }
  if (pieces.length === gaps.length && pieces.every(({ gap, value }, i) => gap === i && value !== SPILLS)) {
    const values = pieces.map(({ value }) => value)
    return fill(definition, slots, values)
  }

  const text = pieces.map(({ gap, output: piece, value }) => {
    const slot = slots[gap]
    return `${gaps[gap]}${slot ? yamlText(piece, slot, value) : '\n'}`
  })
  const spilled = slots[pieces.find(({ value }) => value === SPILLS)?.gap ?? -1]
  const result = blaming(spilled, () => parseDocument(text.join(''), { number: jsonNumber, budget }))
  if (!isRecord(result)) throw new Error('the result is not a mapping')
  return result
}
