import { createReadStream } from 'node:fs'
import { readdir, stat } from 'node:fs/promises'
import { join } from 'node:path'
import type { Readable } from 'node:stream'
import { ConfigError, toError } from '../../core/errors.js'
import { decodeText } from '../text.js'

const MAX_BYTES = 32 * 1024 * 1024

function unreadable(path: string, error: unknown): never {
  if (error instanceof ConfigError) throw error
  const { code } = error as NodeJS.ErrnoException
  const reason = code === 'ENOENT' ? 'no such file or directory; check the path' : toError(error).message
  throw new ConfigError(`cannot read ${path}: ${reason}`, { cause: error })
}

/** A file itself, or the manifests at any depth of a directory, by name. Hidden entries are left out. */
export async function filesAt(path: string): Promise<string[]> {
  try {
    if (!(await stat(path)).isDirectory()) return [path]
    const files = await filesBelow(path)
    if (files.length === 0) throw new ConfigError(`${path} holds no .yaml, .yml or .json file`)
    return files
  } catch (error) {
    return unreadable(path, error)
  }
}

async function filesBelow(directory: string): Promise<string[]> {
  const entries = await readdir(directory, { withFileTypes: true })
  const files: string[] = []
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(directory, entry.name)
    if (entry.name.startsWith('.') || entry.name === 'node_modules') continue
    // Links to directories are not followed, so there are no cycles.
    if (entry.isDirectory()) files.push(...(await filesBelow(path)))
    else if (/\.(ya?ml|json)$/i.test(entry.name)) files.push(path)
  }
  return files
}

/** A file's text, or that of `input` under the file's name. */
export async function readText(file: string, input: Readable = createReadStream(file)): Promise<string> {
  const chunks: Buffer[] = []
  let size = 0
  try {
    for await (const chunk of input as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > MAX_BYTES) throw new ConfigError(`${file} is larger than 32 MiB; split it`)
      chunks.push(chunk)
    }
  } catch (error) {
    unreadable(file, error)
  }
  const text = decodeText(Buffer.concat(chunks))
  if (text === undefined) throw new ConfigError(`${file} is not UTF-8 text; save it as UTF-8`)
  return text
}
