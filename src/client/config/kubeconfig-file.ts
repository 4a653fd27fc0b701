import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, resolve } from 'node:path'
import type * as Yaml from 'yaml'
import { ConfigError, toError } from '../../core/errors.js'
import { type JsonObject, isRecord } from '../../core/json.js'

const SIZE_LIMIT = 16 << 20

/** One mapping of a kubeconfig, with checked access. Its errors never quote a value, which may be a secret. */
export class Section {
  constructor(
    readonly fields: JsonObject,
    readonly where: string,
    /** What relative paths start from. Absent for an untrusted kubeconfig, which may name no file. */
    readonly directory: string | undefined,
  ) {}

  error(problem: string): ConfigError {
    return new ConfigError(`${this.where}: ${problem}`)
  }

  /** Names can look like numbers, as account ids do. */
  text(field: string): string | undefined {
    const value = this.fields[field] ?? ''
    if (typeof value === 'object') throw this.error(`"${field}" must be text`)
    return `${value as string}` || undefined
  }

  flag(field: string): boolean {
    const value = this.text(field)?.toLowerCase() ?? 'false'
    if (!/^(true|yes|on|false|no|off)$/.test(value)) throw this.error(`"${field}" must be true or false`)
    return /^(true|yes|on)$/.test(value)
  }

  list(field: string): unknown[] {
    const value = this.fields[field] ?? []
    if (!Array.isArray(value)) throw this.error(`"${field}" must be a list`)
    return value
  }

  child(field: string, value: unknown = this.fields[field], where = `${this.where}, ${field}`): Section {
    if (value != null && !isRecord(value)) throw this.error(`"${field}" must be a mapping`)
    return new Section(value ?? {}, where, this.directory)
  }

  path(field: string): string | undefined {
    const path = this.text(field)
    if (path === undefined) return undefined
    if (this.directory === undefined) throw this.error(`"${field}" names a local file, which is not allowed here`)
    return resolve(this.directory, path)
  }

  /** PEM text from `<field>-data`, or else from the file that `<field>` names. */
  pem(field: string): string | undefined {
    const data = this.text(`${field}-data`)
    const path = this.path(field)
    const content = data ? Buffer.from(data, 'base64') : path && this.read(field, path)
    const pem = content?.toString()
    if (pem === undefined || pem.includes('-----BEGIN ')) return pem
    throw this.error(data ? `"${field}-data" must be PEM text in base64` : `"${field}" (${path}) is not a PEM file`)
  }

  private read(field: string, path: string): Buffer {
    try {
      return readFileSync(path)
    } catch (error) {
      throw this.error(`cannot read "${field}": ${toError(error).message}`)
    }
  }
}

export function parseKubeconfig(text: string, where: string, directory: string | undefined): Section[] {
  if (text.length > SIZE_LIMIT) throw new ConfigError(`${where} is larger than 16 MiB`)
  // Loaded here because a pod has no kubeconfig, and so need not pay for the parser.
  const { LineCounter, parseAllDocuments } = createRequire(import.meta.url)('yaml') as typeof Yaml
  const lineCounter = new LineCounter()
  // The failsafe schema keeps `007` and `1e3` as the names they are.
  const options = { lineCounter, prettyErrors: false, merge: true, schema: 'failsafe', customTags: ['null' as const] }
  return parseAllDocuments(text.replace(/\r\n?/g, '\n'), options).map((document) => {
    const [problem] = document.errors
    if (problem) {
      const { line, col } = lineCounter.linePos(problem.pos[0])
      const what = problem.code.toLowerCase().replaceAll('_', ' ')
      throw new ConfigError(`${where} is not valid YAML or JSON (${what}): fix line ${line}, column ${col}`)
    }
    let fields: unknown
    try {
      fields = document.toJS() ?? {}
    } catch {
      throw new ConfigError(`${where} has an alias that is undefined or repeats too much`)
    }
    if (!isRecord(fields)) throw new ConfigError(`${where} must be a mapping with clusters, contexts and users`)
    return new Section(fields, where, directory)
  })
}

export function readKubeconfig(path: string): Section[] {
  let bytes: Buffer
  try {
    bytes = readFileSync(path)
  } catch (error) {
    throw new ConfigError(`cannot read the kubeconfig ${path} (${toError(error).message}): check the path`)
  }
  // Windows PowerShell redirects output as UTF-16.
  const text = new TextDecoder(bytes[0] === 0xff ? 'utf-16le' : 'utf-8').decode(bytes)
  return parseKubeconfig(text, `kubeconfig ${path}`, dirname(resolve(path)))
}

/** Finds a named cluster, context or user. Of several files, the first that has the name wins. */
export function findEntry(files: readonly Section[], type: 'cluster' | 'context' | 'user', name: string): Section {
  const names: string[] = []
  for (const file of files) {
    for (const item of file.list(`${type}s`)) {
      const entry = file.child(`${type}s`, item)
      if (entry.text('name') === name) return entry.child(type, undefined, `${file.where}, ${type} "${name}"`)
      names.push(entry.text('name') ?? '')
    }
  }
  const choices = names.length ? `choose one of: ${names.join(', ')}` : 'add it'
  throw new ConfigError(`${files[0]?.where ?? 'the kubeconfig'} has no ${type} "${name}": ${choices}`)
}
