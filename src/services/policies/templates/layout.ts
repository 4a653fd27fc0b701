import { randomUUID } from 'node:crypto'
import { withBigInts } from '../../../index.js'
import type { Definition } from '../api.js'
import { blockHeader, blockLines, emitYaml, styleOf, type Place } from './yaml/emit.js'

export const OPEN = '{{hub'
export const CLOSE = 'hub}}'

/**
 * How a slot's output becomes a value.
 *
 * - `quoted`: text, whatever it holds.
 * - `plain`: text, unless the whole of it is a number, a boolean or null.
 * - `block`: lines of text. Those that are indented too little spill into the document around them.
 * - `yaml`: any YAML value.
 */
export type SlotStyle = 'quoted' | 'plain' | 'block' | 'yaml'

/** A string of the definition that holds hub actions. */
export interface Slot extends Place {
  readonly style: SlotStyle
  /** For a block, its indicator, such as `|-`. */
  readonly header: string
  /** `text.slice(start, end)` is its content in the layout's text. */
  readonly start: number
  readonly end: number
}

/**
 * A definition as one template. Its text holds the slots' contents, and between them a marker in place of the YAML
 * that is the same for every cluster. So actions are never quoted or escaped, their output cannot close a quote, and a
 * render need not parse YAML. Blocks that span fields drop or repeat markers, as they would the YAML.
 */
export interface Layout {
  readonly text: string
  readonly slots: readonly Slot[]
  /** The YAML before each slot, and after the last. */
  readonly gaps: readonly string[]
  /** Encloses a gap's number. It is random, so that no looked-up value can hold it. */
  readonly fence: string
}

function slotStyle(text: string, { role }: Place): SlotStyle {
  // Also where yaml.v3 would fall back on double quotes: the author wrote a block.
  if (text.includes('\n') && role !== 'key') return 'block'
  return styleOf(text) === 'plain' ? 'plain' : 'quoted'
}

export function layOut(definition: Definition): Layout {
  const fence = `\0${randomUUID()}\0`
  const found: { content: string; place: Place; style: SlotStyle; header: string }[] = []
  const gaps = emitYaml(withBigInts(definition), (text, place) => {
    if (!text.includes(OPEN)) return undefined
    const style = slotStyle(text, place)
    const content = style === 'block' ? `${blockLines(text, place.indent)}\n` : text
    found.push({ content, place, style, header: style === 'block' ? blockHeader(text) : '' })
    return fence
  }).split(fence)

  let text = ''
  const slots: Slot[] = []
  for (const [i, gap] of gaps.entries()) {
    // A marker has its gap's newlines, so that an error's line number is that of the YAML.
    const newlines = gap.replace(/[^\n]/g, '').slice(found[i - 1]?.style === 'block' ? 1 : 0)
    text += `${fence}${i}${newlines}${fence}`
    if (!found[i]) break
    const { content, place, style, header } = found[i]
    slots.push({ ...place, style, header, start: text.length, end: text.length + content.length })
    text += content
  }
  return { text, slots, gaps, fence }
}
