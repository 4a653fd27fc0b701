// Says how a live object differs from the one that the service would write, without showing a Secret from either.
import { stringifyExactly } from '../../core/exact-numbers.js'
import { isRecord, jsonEqual } from '../../core/json.js'
import { CIPHERTEXT, IV_ANNOTATION, TEMPLATE_ERROR_ANNOTATION } from '../../services/policies/index.js'
import type { FieldPath } from '../../support/manifests/index.js'
import { pathText } from './check.js'
import { MASK } from './mask.js'

/** A side that lacks the field is left out. */
export interface Change {
  readonly path: string
  readonly live?: unknown
  readonly rendered?: unknown
}

export interface Sides {
  readonly live: unknown
  readonly rendered: unknown
  /** `rendered` with what depends on a Secret masked. Absent if nothing need be hidden. */
  readonly masked?: unknown
  /** The same for `live`. Without it, nothing of a policy's objects is shown from that side. */
  readonly maskedLive?: unknown
}

const ENCRYPTED = `$ocm_encrypted:${MASK}`
const OWN_KEYS = new Set(['metadata', 'annotations', IV_ANNOTATION, TEMPLATE_ERROR_ANNOTATION])
const SECRET_IN_TEXT = /\bkind["']?:\s*["']?Secret\b/

/** A Secret can also be spelled out in the policy, where no decoy reaches it. */
function withoutLiteralSecrets(value: unknown): unknown {
  if (typeof value === 'string') return SECRET_IN_TEXT.test(value) ? MASK : value
  if (Array.isArray(value)) return value.map(withoutLiteralSecrets)
  if (!isRecord(value)) return value
  const isData = (key: string): boolean => value.kind === 'Secret' && (key === 'data' || key === 'stringData')
  const hide = (data: unknown): unknown =>
    isRecord(data) ? Object.fromEntries(Object.keys(data).map((key) => [key, MASK])) : MASK
  return Object.fromEntries(
    Object.entries(value).map(([key, field]) => [key, isData(key) ? hide(field) : withoutLiteralSecrets(field)]),
  )
}

function child(value: unknown, step: string | number): unknown {
  return typeof value === 'object' && value !== null && Object.hasOwn(value, step)
    ? Reflect.get(value, step)
    : undefined
}

/** A part of a masked value. What lies within a part that is masked whole is masked too. */
function shownAt(safe: unknown, path: FieldPath, real: unknown): unknown {
  const part = path.reduce(child, safe)
  return part === undefined && real !== undefined ? MASK : part
}

function stepsOf(live: unknown, rendered: unknown): (string | number)[] | undefined {
  if (Array.isArray(live) && Array.isArray(rendered)) return [...Array(Math.max(live.length, rendered.length)).keys()]
  return isRecord(live) && isRecord(rendered) ? Object.keys({ ...live, ...rendered }).sort() : undefined
}

/** Of two texts with several lines, only the lines from the first that differs to the last. */
function narrowed(path: string, live: string, rendered: string, shown: { live: string; rendered: string }): Change {
  const [before, after] = [live.split('\n'), rendered.split('\n')]
  const most = Math.min(before.length, after.length)
  let [start, end] = [0, 0]
  while (start < most && before[start] === after[start]) start++
  while (start + end < most && before.at(-1 - end) === after.at(-1 - end)) end++
  const part = (text: string, whole: readonly string[]): string | undefined => {
    const lines = text.split('\n')
    if (start + end === whole.length) return undefined
    return lines.length === whole.length ? lines.slice(start, lines.length - end).join('\n') : text
  }
  return { path: `${path}, line ${start + 1}`, live: part(shown.live, before), rendered: part(shown.rendered, after) }
}

export function changesBetween({ live, rendered, masked, maskedLive }: Sides): Change[] {
  const hides = masked !== undefined && maskedLive === undefined
  const safeLive = maskedLive === undefined ? live : withoutLiteralSecrets(maskedLive)
  const changes: Change[] = []

  function visit(before: unknown, after: unknown, safe: unknown, path: FieldPath): void {
    if (jsonEqual(before, after)) return
    // The live side was rendered from values that may have changed since, so no decoy can vouch for any of it.
    const isSecret = hides && path.includes('objectDefinition')
    const steps = stepsOf(before, after)
    if (steps) {
      for (const step of steps) {
        const isKnown = !isSecret || typeof step === 'number' || OWN_KEYS.has(step) || child(safe, step) !== undefined
        visit(child(before, step), child(after, step), child(safe, step), [...path, isKnown ? step : MASK])
      }
      return
    }
    const hidden = stringifyExactly(before)?.search(CIPHERTEXT) === 1 ? ENCRYPTED : MASK
    const shown = {
      live:
        before !== undefined && (isSecret || (hides && typeof before === 'object'))
          ? hidden
          : shownAt(safeLive, path, before),
      rendered: after !== undefined && safe === undefined ? MASK : safe,
    }
    const areTexts = typeof before === 'string' && typeof after === 'string' && (before + after).includes('\n')
    changes.push(
      areTexts
        ? narrowed(pathText(path), before, after, shown as { live: string; rendered: string })
        : { path: pathText(path), ...shown },
    )
  }

  visit(live, rendered, masked === undefined ? rendered : withoutLiteralSecrets(masked), [])
  return changes
}
