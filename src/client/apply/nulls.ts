// A create takes a `null` for an absent field. An apply claims it, and in a list's key it names another item than the
// one that the server stores after defaulting, so that the next apply adds that item again.
import { isRecord } from '../../core/json.js'
import { withoutUnset } from '../../core/unset.js'
import { isBuiltIn } from '../../core/object.js'
import { valueAt, withValueAt } from '../../core/pointer.js'
import type { ApiError } from '../../core/errors.js'
import type { Body } from './draft.js'
import { followAll, pathsBefore } from './field-paths.js'

/** In these maps of texts a `null` is the empty text, and in the others' free-form JSON it is a value. */
const KEEP_NULLS = new Set(
  'annotations binaryData data default example labels matchLabels nodeSelector options parameters stringData volumeAttributes'.split(
    ' ',
  ),
)

// A port's protocol is the one key that gets a default when it is empty.
const isUnset = (name: string, value: unknown): boolean => value === null || (value === '' && name === 'protocol')

function withoutNullFields(part: unknown, isService: boolean): unknown {
  return withoutUnset(part, { isUnset, isOpaque: (name) => KEEP_NULLS.has(name) || (isService && name === 'selector') })
}

/** A custom kind may allow `null`, so outside its metadata the server has to say where it does not. */
export function withoutNulls(body: Body): Body {
  if (isBuiltIn(body)) return withoutNullFields(body, body.kind === 'Service') as Body
  const metadata = withoutNullFields(body.metadata, false)
  return metadata === body.metadata ? body : withValueAt(body, ['metadata'], metadata)
}

/** A built-in kind's draft with the `null` fields that it was given, except in lists, where they could be keys. */
export function withNullsAgain(body: Body, given: Body): Body {
  const restore = (part: unknown, original: unknown): unknown => {
    if (original === null && part === undefined) return null
    if (!isRecord(part) || !isRecord(original)) return part
    const fields = Object.keys(original).map((name) => [name, restore(part[name], original[name])] as const)
    const changed = fields.filter(([name, value]) => value !== part[name])
    return changed.length ? { ...part, ...Object.fromEntries(changed) } : part
  }
  return isBuiltIn(body) ? (restore(body, given) as Body) : body
}

function withoutKeys(item: unknown, isKey: (name: string) => boolean): unknown {
  const nulls = Object.entries(isRecord(item) ? item : {}).filter(([name, value]) => value === null && isKey(name))
  return nulls.reduce((rest, [name]) => withValueAt(rest, [name], undefined), item)
}

/** The draft without the `null` items and keys of the keyed lists that the server has refused for them. */
export function withoutNullKeys(body: Body, { message, causes }: ApiError): Body {
  // By the path of each list: what the server has said of its keys.
  const refused = new Map<string, string>()
  for (const [path, rest] of pathsBefore(': element ', message)) if (rest.includes('null')) refused.set(path, '')
  for (const { reason, field = '', message = '' } of causes)
    if (reason === 'FieldValueDuplicate') refused.set(field.replace(/\[\d+\]$/, ''), message)
  // The innermost first, since dropping an item moves what follows it.
  const lists = [...followAll([...refused.keys()], body)].sort(([, a = []], [, b = []]) => b.length - a.length)
  return lists.reduce((draft, [path, steps]) => {
    const list = steps && valueAt(draft, steps)
    if (!steps || !Array.isArray(list)) return draft
    const isKey = (name: string): boolean => refused.get(path)?.includes(`"${name}"`) ?? false
    const mended = list.filter((item) => item !== null).map((item) => withoutKeys(item, isKey))
    const isSame = mended.length === list.length && mended.every((item, at) => item === list[at])
    return isSame ? draft : withValueAt(draft, steps, mended)
  }, body)
}
