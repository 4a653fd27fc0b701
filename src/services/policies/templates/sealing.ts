// Templates work on the real values of Secrets, and whatever is computed from one is encrypted as it is printed.
//
// A cluster's agent decrypts by substitution: it writes the definition as YAML, replaces each ciphertext with its
// plaintext, and parses the result. So a plaintext cannot hold a newline, and one such as `a: b` or `007` may be read
// as something else. Each encrypted value is therefore checked against what the agent will make of it.
import { randomUUID } from 'node:crypto'
import { isRecord, jsonEqual, stringifyExactly } from '../../../index.js'
import type { TemplateAction } from '../../../template/index.js'
import { POLICY_GROUP, type Definition, type Strings } from '../api.js'
import { CIPHERTEXT, encrypt, type Cipher } from '../encryption.js'
import { dataJson } from './functions.js'
import { doubleQuoted, emitYaml, type Path } from './yaml/emit.js'
import { jsonNumber, parseDocument } from './yaml/parse.js'

/** A value that depends on a Secret cannot reach the cluster both intact and encrypted. */
export class SealingError extends Error {
  constructor(
    problem: string,
    readonly path: Path = [],
  ) {
    super(`a value that depends on a Secret cannot be encrypted: ${problem}`)
  }
}

interface Span {
  readonly text: string
  /** Printed straight from a function that encrypts. Its ciphertext must be the original's, so it is not checked. */
  readonly isDirect: boolean
}

/** The engine gives each byte that is not UTF-8 as a lone surrogate. */
const STRAY_BYTE = /([\udc80-\udcff])/u
/** Margins and line breaks stay outside, so that blocks keep their shape. */
const LINE_CONTENT = /[^ \t\r\n](?:[^\r\n]*[^ \t\r\n])?/g
const MOST_CHARACTERS = 2 * 2 ** 20
const SHORTEST_CIPHERTEXT = 39

function bytesOf(text: string): Buffer {
  const parts = text.split(STRAY_BYTE)
  return Buffer.concat(parts.map((part, i) => (i % 2 ? Buffer.of(part.charCodeAt(0) - 0xdc00) : Buffer.from(part))))
}

/** The function whose very result an action prints. */
function sourceOf({ commands }: TemplateAction): string | undefined {
  const names = commands.map((command) => command.function)
  const source = names.findLast((name) => name !== 'toLiteral' && name !== 'indent')
  // Those two leave a Secret's base64 as it is, but may change what `protect` was given.
  return source === 'protect' ? names.at(-1) : source
}

/** Of the kinds that an agent accepts as they come, only ConfigurationPolicy decrypts, and only these fields. */
function isDecrypted({ apiVersion, kind }: Definition, [top, field]: Path): boolean {
  if (top === 'metadata' || top === 'kind' || top === 'apiVersion') return false
  const group = String(apiVersion).split('/')[0] ?? ''
  if (group !== POLICY_GROUP && !group.endsWith('.gatekeeper.sh')) return true
  return kind === 'ConfigurationPolicy' && (field === 'object-templates' || field === 'object-templates-raw')
}

/** Encrypts the sensitive output of one render. */
export class Sealer {
  private readonly fence = `\0${randomUUID()}`
  private readonly spans: Span[] = []
  /** The plaintext of each ciphertext that is not direct. */
  private readonly plaintexts = new Map<string, string>()
  private characters = 0

  private key: Cipher | undefined

  /** `hide` needs it only for `copySecretData`, and `finish` only if something was hidden. */
  useCipher(cipher: Cipher): void {
    this.key = cipher
  }

  get hasHidden(): boolean {
    return this.spans.length > 0
  }

  private get cipher(): Cipher {
    if (!this.key) throw new SealingError('there is no key')
    return this.key
  }

  /** Keeps what an action prints, and gives a placeholder for it. */
  hide(text: string, action: TemplateAction): string {
    const last = sourceOf(action)
    if (last === 'fromSecret' || last === 'protect') return text && this.placeholder({ text, isDirect: true })
    if (last === 'copySecretData') {
      this.count(text)
      return dataJson(JSON.parse(text) as Strings | null, (value) => encrypt(this.cipher, value))
    }
    if (STRAY_BYTE.test(text)) throw new SealingError('it is not text; end the action with base64enc')
    return text.replace(LINE_CONTENT, (content) => this.placeholder({ text: content, isDirect: false }))
  }

  /** The definition for an output that holds placeholders. */
  finish(output: string, assemble: (output: string) => Definition): Definition {
    const sealed = assemble(this.fill(output, false))
    if (this.plaintexts.size === 0) return sealed
    let meant: Definition
    try {
      meant = assemble(this.fill(output, true))
    } catch {
      // The parser's message may quote the value.
      throw new SealingError('it does not give valid YAML where it stands')
    }
    return this.checked(meant, sealed, [], meant) as Definition
  }

  /** The engine sees only placeholders, so its limit on output does not cover their text. */
  private count(text: string): void {
    this.characters += text.length + SHORTEST_CIPHERTEXT
    if (this.characters > MOST_CHARACTERS) throw new SealingError('it is larger than 2 MiB')
  }

  private placeholder(span: Span): string {
    this.count(span.text)
    return `${this.fence}${this.spans.push(span) - 1}\0`
  }

  private fill(output: string, reveals: boolean): string {
    // The agent would take any base64 characters that follow for part of the ciphertext, so they go inside it.
    return output.replace(
      new RegExp(`${this.fence}(\\d+)\0([A-Za-z\\d+/=]*)`, 'g'),
      (_all, index: string, tail: string) => {
        const { text, isDirect } = this.spans[Number(index)] as Span
        if (reveals && !isDirect) return text + tail
        const ciphertext = encrypt(this.cipher, bytesOf(text + tail))
        if (!isDirect) this.plaintexts.set(ciphertext, text + tail)
        return ciphertext
      },
    )
  }

  private reveal(text: string): string {
    return text.replace(CIPHERTEXT, (ciphertext) => this.plaintexts.get(ciphertext) ?? ciphertext)
  }

  private agentReads(sealed: string, meant: unknown, path: Path): boolean {
    // This field is YAML already, and is decrypted as it stands.
    if (path.join() === 'spec,object-templates-raw') return this.reveal(sealed) === meant
    try {
      const text = this.reveal(`${emitYaml({ value: sealed })}\n`)
      return jsonEqual(parseDocument(text, { number: jsonNumber }), { value: meant })
    } catch {
      return false
    }
  }

  /** `sealed`, mended where the agent would not get `meant` from it. */
  private checked(meant: unknown, sealed: unknown, path: Path, definition: Definition): unknown {
    if (meant === sealed) return sealed
    if (Array.isArray(meant) && Array.isArray(sealed) && meant.length === sealed.length) {
      return sealed.map((item, i) => this.checked(meant[i], item, [...path, i], definition))
    }
    if (isRecord(meant) && isRecord(sealed) && jsonEqual(Object.keys(meant), Object.keys(sealed))) {
      const fields = Object.entries(sealed)
      return Object.fromEntries(
        fields.map(([key, item]) => [key, this.checked(meant[key], item, [...path, key], definition)]),
      )
    }
    if (typeof sealed !== 'string') throw new SealingError('it is a key, or adds fields', path)
    if (!isDecrypted(definition, path)) {
      throw new SealingError("agents decrypt only a ConfigurationPolicy's object templates", path)
    }
    return this.agentReads(sealed, meant, path) ? sealed : this.sealWhole(meant, path)
  }

  /** Encrypts a whole field as one line of YAML, with the quotes that it needs. */
  private sealWhole(meant: unknown, path: Path): string {
    let text = typeof meant === 'string' ? emitYaml(meant) : stringifyExactly(meant)
    if (text.includes('\n')) text = doubleQuoted(meant as string)
    if (text.search(CIPHERTEXT) >= 0)
      throw new SealingError('it needs quoting, beside a value that is encrypted already', path)
    const sealed = encrypt(this.cipher, text)
    this.plaintexts.set(sealed, text)
    if (!this.agentReads(sealed, meant, path)) throw new SealingError('the agent would read it as something else', path)
    return sealed
  }
}
