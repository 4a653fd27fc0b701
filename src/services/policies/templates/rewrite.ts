import type { TemplateAction } from '../../../template/index.js'
import type { Layout, Slot, SlotStyle } from './layout.js'

/** Replaces `text.slice(start, end)`. */
export interface Edit {
  readonly start: number
  readonly end: number
  readonly text: string
}

/** What `indent` adds to its argument, for the sake of templates older than `autoindent`. */
export const EXTRA_INDENT = 8

const STRING_LITERAL = /"(?:[^"\\]|\\.)*"|`[^`]*`|'(?:[^'\\]|\\.)*'/g
const COPIES = new Set(['copyConfigMapData', 'copySecretData'])

/** The actions of one slot that start on one line. */
interface Line {
  readonly first: TemplateAction
  readonly actions: readonly TemplateAction[]
  /** From the end of the last action to the end of its line. */
  readonly tail: string
  readonly end: number
}

function linesOf(text: string, slot: Slot, actions: readonly TemplateAction[]): Line[] {
  const lines: Line[] = []
  for (const action of actions) {
    const newline = text.indexOf('\n', action.end)
    const end = newline < 0 ? slot.end : Math.min(newline, slot.end)
    const open = action.start < (lines.at(-1)?.end ?? 0) ? lines.pop() : undefined
    const tail = text.slice(action.end, end)
    lines.push({ first: open?.first ?? action, actions: [...(open?.actions ?? []), action], tail, end })
  }
  return lines
}

function yieldsStructure(text: string, action: TemplateAction): boolean {
  return action.functions.some((name) => COPIES.has(name)) || pipesInto(text, action, /\|\s*toLiteral\b/)
}

function yieldsType(text: string, action: TemplateAction): boolean {
  return yieldsStructure(text, action) || pipesInto(text, action, /\|\s*to(?:Int|Bool)\b/)
}

function pipesInto(text: string, { start, end }: TemplateAction, pattern: RegExp): boolean {
  return pattern.test(text.slice(start, end).replace(STRING_LITERAL, '""'))
}

const literalText = (text: string): string => text.replace(/\{\{hub.*?hub\}\}/gs, '')

/** Removes the single quotes around a line's value. Without a closing one, there is nothing to do. */
function dropQuotes(opening: number, { tail, end }: Line): Edit[] | undefined {
  const closing = /'\s*(?:#[^']*)?$/.exec(tail)
  if (!closing) return undefined
  return [opening, end - tail.length + closing.index].map((start) => ({ start, end: start + 1, text: '' }))
}

/** Unquotes the `key: value` lines of a block, which is often YAML for the managed cluster. */
function unquoteInBlock(text: string, slot: Slot, line: Line): Edit[] {
  const from = Math.max(slot.start, line.first.start - 500)
  const [before, indicator, quote] = /:\s+([|>]-?\s+)?('\s*)?$/.exec(text.slice(from, line.first.start)) ?? []
  if (before === undefined) return []
  const valueStart = line.first.start - (quote?.length ?? 0)
  const edits = quote ? dropQuotes(valueStart, line) : []
  if (!edits || !indicator) return edits ?? []
  // An inner block of several lines is text.
  const margin = valueStart - text.lastIndexOf('\n', valueStart) - 1
  const next = /^\s*\n( *)\S/.exec(text.slice(line.end, slot.end))?.[1]
  if (next !== undefined && next.length >= margin) return []
  return [{ start: line.first.start - before.length, end: valueStart, text: ': ' }, ...edits]
}

/** The style and edits for a mapping value that loses its quotes or block indicator, if this one does. */
function unquoteSlot(
  text: string,
  slot: Slot,
  lines: readonly Line[],
): { style: SlotStyle; edits: Edit[] } | undefined {
  const [line] = lines
  if (slot.role !== 'value' || !line?.actions.some((action) => yieldsType(text, action))) return undefined
  const before = text.slice(slot.start, line.first.start)
  if (!(slot.style === 'block' ? /^\s*'?\s*$/ : /^\s*$/).test(before)) return undefined
  const actions = lines.flatMap((each) => each.actions)
  // A block that only opens with such an action, as in `$n := ... | toInt`, is still a block.
  const goesOn = literalText(text.slice(line.end, slot.end)).trim() !== ''
  if (goesOn || (lines.length > 1 && actions.some(({ kind }) => kind === 'range'))) return undefined

  const edits = before.includes("'") ? dropQuotes(slot.start + before.indexOf("'"), line) : []
  if (!edits) return undefined
  const onlyTypes = actions.every((action) => action.kind !== 'print' || yieldsType(text, action))
  const hasBrackets = /[[{]/.test(literalText(text.slice(slot.start, slot.end)))
  const structured = actions.some((action) => yieldsStructure(text, action)) || (onlyTypes && hasBrackets)
  return { style: structured ? 'yaml' : 'plain', edits }
}

function autoindent(text: string, slot: Slot, { first, actions }: Line): Edit[] {
  let start = first.start - (/['"]/.test(text[first.start - 1] ?? '') ? 1 : 0)
  const end = start
  while (start > slot.start && text[start - 1] === ' ') start--
  return actions.flatMap(({ commands }) => {
    const last = commands.at(-1)
    if (commands.length < 2 || !last || text.slice(last.start, last.end).trim() !== 'autoindent') return []
    return [{ start: last.start, end: last.start + 'autoindent'.length, text: `indent ${end - start - EXTRA_INDENT}` }]
  })
}

/** Applies the two rules that depend on where an action stands: unquoting and `autoindent`. Edits come in order. */
export function rewrite({ text, slots }: Layout, actions: readonly TemplateAction[]): { slots: Slot[]; edits: Edit[] } {
  const edits: Edit[] = []
  let next = 0
  const restyled = slots.map((slot) => {
    const from = next
    while ((actions[next]?.start ?? Infinity) < slot.end) next++
    const lines = linesOf(text, slot, actions.slice(from, next))
    const unquoted = unquoteSlot(text, slot, lines)
    edits.push(...(unquoted?.edits ?? []))
    for (const line of lines) {
      edits.push(...autoindent(text, slot, line))
      const typed = line.actions.some((action) => yieldsType(text, action))
      if (typed && !unquoted && slot.style === 'block') edits.push(...unquoteInBlock(text, slot, line))
    }
    return unquoted ? { ...slot, style: unquoted.style } : slot
  })
  return { slots: restyled, edits: edits.sort((a, b) => a.start - b.start) }
}

export function applyEdits(text: string, edits: readonly Edit[]): string {
  let result = ''
  let at = 0
  for (const edit of edits) {
    result += text.slice(at, edit.start) + edit.text
    at = edit.end
  }
  return result + text.slice(at)
}

/** Where an offset of the edited text was before. */
export function offsetBefore(edits: readonly Edit[], offset: number): number {
  let original = offset
  for (const { start, end, text } of edits) if (original >= start + text.length) original += end - start - text.length
  return original
}
