import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { dirname } from 'node:path'
import { ConfigError, keyText, type Logger } from '../../index.js'
import { fieldOf, isObject, parseObject } from './json-config.js'

const POLL_MS = 250

/** The accounts that get container credentials, as `namespace/name`. Throws `ConfigError`. */
export function parseCredentialsFile(text: string): Set<string> {
  const identities = fieldOf(parseObject(text), 'identities', 'object') ?? []
  if (!Array.isArray(identities)) throw new ConfigError('identities must be a JSON array')
  return new Set(
    identities.flatMap((identity: unknown) => {
      if (!isObject(identity))
        throw new ConfigError('each identity must be an object with namespace and serviceAccount')
      const namespace = fieldOf(identity, 'namespace', 'string')
      const name = fieldOf(identity, 'serviceAccount', 'string')
      return namespace && name ? keyText({ namespace, name }) : []
    }),
  )
}

async function readBytes(path: string): Promise<Buffer> {
  try {
    return await readFile(path)
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return Buffer.alloc(0)
    throw error
  }
}

export interface CredentialsFile {
  readonly accounts: ReadonlySet<string>
  stop(): void
}

/**
 * Follows the file by its contents, since a mounted ConfigMap changes by a swap of symlinks that file watchers miss.
 * A missing file lists nobody. A broken one is fatal at the start, and later keeps the previous list.
 */
export async function followCredentialsFile(path: string, log: Logger): Promise<CredentialsFile> {
  if (!existsSync(dirname(path))) {
    throw new ConfigError(`the folder of the credentials file ${path} does not exist; mount it, or correct the path`)
  }
  let seen: Buffer | undefined
  let lastProblem = ''
  const file = { accounts: new Set<string>(), stop: () => clearInterval(timer) }

  async function load(): Promise<void> {
    const bytes = await readBytes(path)
    if (seen?.equals(bytes)) return
    seen = bytes
    file.accounts = parseCredentialsFile(bytes.toString())
    lastProblem = ''
    log.info({ path, accounts: file.accounts.size }, 'loaded the credentials file')
  }

  function report({ message }: Error): void {
    if (message !== lastProblem) log.error({ path, problem: message }, 'keeping the previous credentials file')
    lastProblem = message
  }

  try {
    await load()
  } catch (cause) {
    throw new ConfigError(`cannot use the credentials file ${path}: ${(cause as Error).message}`, { cause })
  }
  let loading: Promise<unknown> | undefined
  const timer = setInterval(() => {
    loading ??= load()
      .catch(report)
      .finally(() => (loading = undefined))
  }, POLL_MS)
  return file
}
