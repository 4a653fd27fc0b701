import { readFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { ConfigError, toError } from '../../core/errors.js'
import { type JsonObject, isRecord } from '../../core/json.js'
import { decodeLossy } from '../../support/text.js'
import { parseYaml, TEXT_ONLY, YamlError } from '../../support/yaml/index.js'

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
  try {
    return parseYaml(text, { dialect: TEXT_ONLY }).documents.map(({ value }) => {
      const fields = value ?? {}
      if (!isRecord(fields)) throw new ConfigError(`${where} must be a mapping with clusters, contexts and users`)
      return new Section(fields, where, directory)
    })
  } catch (error) {
    if (!(error instanceof YamlError)) throw error
    throw new ConfigError(`${where}: ${error.problem}; fix line ${error.line}, column ${error.column}`)
  }
}

export function readKubeconfig(path: string): Section[] {
  let bytes: Buffer
  try {
    bytes = readFileSync(path)
  } catch (error) {
    throw new ConfigError(`cannot read the kubeconfig ${path} (${toError(error).message}): check the path`)
  }
  // As with kubectl, a comment in another encoding does no harm.
  const text = decodeLossy(bytes)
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
