import { isUtf8 } from 'node:buffer'
import { createDecipheriv, createHash } from 'node:crypto'
import { setImmediate } from 'node:timers/promises'
import { isAlias, isMap, isScalar, isSeq, type Pair, type Scalar } from 'yaml'
import { z } from 'zod'
import { isRecord, YAML_V3, type YamlFile } from '../../../../index.js'
import { PackageError, parseAs, unsupported } from '../../errors.js'
import { toYaml } from '../yaml.js'

const recipients = z.array(z.object({ enc: z.string(), recipient: z.string().nullish(), fp: z.string().nullish() }))
const keyGroup = z.object({ age: recipients.nullish(), pgp: recipients.nullish() })
const metadata = keyGroup.extend({
  key_groups: z.array(keyGroup).nullish(),
  lastmodified: z.string(),
  mac: z.string(),
  mac_only_encrypted: z.boolean().nullish(),
})

export type SopsMetadata = z.infer<typeof metadata>

export function metadataOf({ documents }: YamlFile): SopsMetadata {
  const first = documents.find(({ value }) => value !== null)?.value
  if (!isRecord(first) || !first.sops) throw new PackageError('it has no "sops" section, so sops did not encrypt it')
  const found = parseAs(z.object({ sops: metadata }), first).sops
  if ((found.key_groups?.length ?? 0) > 1) throw unsupported('a key that is split among several key groups')
  return { ...found, ...found.key_groups?.[0] }
}

const VALUES_PER_TURN = 500
const ENCRYPTED = /^ENC\[AES256_GCM,data:([^,]*),iv:([^,]+),tag:([^,]+),type:(\w+)\]$/
const ENCRYPTED_COMMENT = /#(ENC\[AES256_GCM,[^\s\]]*,type:comment\])/g
/** sops starts the MAC with this when it covers only the encrypted values. */
const PARTIAL_MAC_PREFIX = Buffer.from('8a3fd2ad54ce66527b1034f3d147be0b0b975b3bf44f72c6fdadec8176f27d69', 'hex')

/** `undefined` if the value was not encrypted with this key for this place. */
function decryptValue(value: string, key: Buffer, place: string): Buffer | undefined {
  const [data, iv, tag] = (ENCRYPTED.exec(value)?.slice(1, 4) ?? []).map((part) => Buffer.from(part, 'base64'))
  if (!data || !iv || !tag) return undefined
  try {
    const cipher = createDecipheriv('aes-256-gcm', key, iv, { authTagLength: 16 })
    cipher.setAuthTag(tag).setAAD(Buffer.from(place))
    return Buffer.concat([cipher.update(data), cipher.final()])
  } catch {
    return undefined
  }
}

type Path = readonly string[]

const placeOf = (path: Path): string => `${path.join(':')}:`

interface Span {
  readonly start: number
  readonly end: number
}

interface Leaf extends Span {
  readonly node: Scalar
  /** Lists add nothing to it. */
  readonly path: Path
}

interface Edit extends Span {
  readonly text: string
}

const textOf = ({ source, value }: Scalar): string => source ?? String(value)

/** The values of a file in order, and the places of its `sops` sections. */
function survey({ documents }: YamlFile): { leaves: Leaf[]; sections: Span[] } {
  const leaves: Leaf[] = []
  const sections: Span[] = []
  const spanOf = (node: unknown): Span => {
    const [start = 0, end = 0] = (node as Scalar | null)?.range ?? []
    return { start, end }
  }
  const visitPair = ({ key, value }: Pair, path: Path): void => {
    const name = isScalar(key) ? textOf(key) : ''
    if (name === 'sops' && path.length === 0) sections.push({ start: spanOf(key).start, end: spanOf(value).end })
    else visit(value, [...path, name])
  }
  const visit = (node: unknown, path: Path): void => {
    if (isAlias(node)) throw new PackageError('it has an alias, which sops never writes; encrypt it again')
    if (isScalar(node)) leaves.push({ ...spanOf(node), node, path })
    else if (isSeq(node)) for (const item of node.items) visit(item, path)
    else if (isMap(node)) for (const pair of node.items) visitPair(pair, path)
  }
  for (const { document } of documents) visit(document.contents, [])
  return { leaves, sections }
}

/** A value that was left in the clear, as sops feeds it to the MAC. */
function macTextOf(node: Scalar): string {
  const value = node.type === 'PLAIN' ? YAML_V3.resolve(textOf(node)) : textOf(node)
  if (typeof value === 'boolean') return value ? 'True' : 'False'
  // Go writes a float without an exponent.
  if (typeof value === 'number') return value.toLocaleString('en', { useGrouping: false, maximumSignificantDigits: 21 })
  const isDate = node.type === 'PLAIN' && /^\d{4}-\d\d-\d\d$/.test(textOf(node))
  return isDate ? `${textOf(node)}T00:00:00Z` : String(value ?? '')
}

const asComment = (text: string): string => `#${text.replaceAll('\n', '\n#')}`

function asYaml(text: string, type: string): string {
  if (type === 'bool') return text.toLowerCase()
  return (type === 'int' || type === 'float') && /^[-+.\deE]+$/.test(text) ? text : toYaml(text).trimEnd()
}

/** A comment is encrypted for the map or list that holds it, which also holds the value before or after it. */
async function decryptComments(
  { source }: YamlFile,
  leaves: readonly Leaf[],
  key: Buffer,
  signal: AbortSignal,
): Promise<Edit[]> {
  const edits: Edit[] = []
  let next = 0
  for (const { 0: whole, 1: value = '', index: start } of source.matchAll(ENCRYPTED_COMMENT)) {
    while ((leaves[next]?.end ?? Infinity) <= start) next++
    if ((leaves[next]?.start ?? Infinity) <= start) continue
    const paths = [leaves[next]?.path ?? [], leaves[next - 1]?.path ?? []]
    const places = paths.flatMap((path) => [path, ...path.map((_, depth) => path.slice(0, depth))]).map(placeOf)
    const text = places.map((place) => decryptValue(value, key, place)?.toString()).find((found) => found !== undefined)
    if (text !== undefined) edits.push({ start, end: start + whole.length, text: asComment(text) })
    await setImmediate(undefined, { signal })
  }
  return edits
}

/** Decrypts in place, so that the order of keys and the comments are kept. */
export async function decryptFile(
  file: YamlFile,
  sops: SopsMetadata,
  key: Buffer,
  signal: AbortSignal,
  onDecrypted: (text: string) => void,
): Promise<string> {
  const { source } = file
  const { leaves, sections } = survey(file)
  const edits = [
    ...sections.map((span) => ({ ...span, text: '' })),
    ...(await decryptComments(file, leaves, key, signal)),
  ]
  for (const { text } of edits) onDecrypted(text)
  const mac = createHash('sha512').update(sops.mac_only_encrypted ? PARTIAL_MAC_PREFIX : '')
  for (const [index, { node, path, start, end }] of leaves.entries()) {
    // A large file must not hold up the Lease.
    if (index % VALUES_PER_TURN === 0) await setImmediate(undefined, { signal })
    const type = ENCRYPTED.exec(textOf(node))?.[4]
    if (type === undefined) {
      if (!sops.mac_only_encrypted) mac.update(macTextOf(node))
      continue
    }
    const bytes = decryptValue(textOf(node), key, placeOf(path))
    if (!bytes) throw new PackageError(`the value at line ${file.lineAt(start)} was changed or moved`)
    const text = bytes.toString(isUtf8(bytes) ? 'utf8' : 'base64')
    onDecrypted(text)
    if (type === 'comment') {
      // A comment within a list is stored as an item of it.
      edits.push({ start: source.lastIndexOf('-', start), end, text: asComment(text) })
    } else {
      mac.update(bytes)
      edits.push({ start, end, text: isUtf8(bytes) ? asYaml(text, type) : `!!binary ${text}` })
    }
  }
  if (decryptValue(sops.mac, key, sops.lastmodified)?.toString() !== mac.digest('hex').toUpperCase()) {
    throw new PackageError('its MAC does not match, so it was changed after it was encrypted; edit it with sops')
  }

  let done = 0
  const parts: string[] = []
  for (const { start, end, text } of edits.sort((a, b) => a.start - b.start)) {
    if (start < done) continue
    parts.push(source.slice(done, start), text)
    done = end
  }
  return parts.join('') + source.slice(done)
}
