import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { dirname } from 'node:path'
import { isRecord } from '../../core/json.js'
import { ConfigError, keyText, type Logger } from '../../index.js'
import { fieldOf, parseObject } from './json-config.js'

const POLL_MS = 250
const NAME = /^[a-z0-9.-]+$/

/** The accounts that get container credentials, as `namespace/name`. Throws `ConfigError`, and reports what it skips. */
export function parseCredentialsFile(text: string, report?: (problem: string) => void): Set<string> {
  const identities = fieldOf(parseObject(text), 'identities', 'object') ?? []
  if (!Array.isArray(identities)) throw new ConfigError('identities must be a JSON array')
  return new Set(
    identities.flatMap((identity: unknown) => {
      if (!isRecord(identity))
        throw new ConfigError('each identity must be an object with namespace and serviceAccount')
      const namespace = fieldOf(identity, 'namespace', 'string')
      const name = fieldOf(identity, 'serviceAccount', 'string')
      if (namespace && name && NAME.test(namespace) && NAME.test(name)) return keyText({ namespace, name })
      report?.(`skipped ${JSON.stringify(identity)}: namespace and serviceAccount must be exact Kubernetes names`)
      return []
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
  /** `undefined` until a valid version has been read. */
  readonly accounts: ReadonlySet<string> | undefined
  stop(): void
}

/**
 * Follows the file by its contents, since a mounted ConfigMap changes by a swap of symlinks that file watchers miss.
 * A missing file lists nobody, and a broken one keeps the previous list.
 */
export async function followCredentialsFile(path: string, log: Logger): Promise<CredentialsFile> {
  if (!existsSync(dirname(path))) {
    throw new ConfigError(`the folder of the credentials file ${path} does not exist; mount it, or correct the path`)
  }
  let accounts: Set<string> | undefined
  let seen: Buffer | undefined
  let lastProblem = ''

  async function load(): Promise<void> {
    try {
      const bytes = await readBytes(path)
      if (seen?.equals(bytes)) return
      seen = bytes
      accounts = parseCredentialsFile(bytes.toString(), (problem) =>
        log.warn({ path, problem }, 'part of the credentials file is unusable'),
      )
      lastProblem = ''
      log.info({ path, accounts: accounts.size }, 'loaded the credentials file')
    } catch (error) {
      const { message: problem } = error as Error
      const consequence = accounts
        ? 'keeping the previous credentials file'
        : 'unready until the credentials file is fixed'
      if (problem !== lastProblem) log.error({ path, problem }, consequence)
      lastProblem = problem
    }
  }

  await load()
  let loading: Promise<unknown> | undefined
  const timer = setInterval(() => {
    loading ??= load().finally(() => (loading = undefined))
  }, POLL_MS)
  return {
    get accounts() {
      return accounts
    },
    stop: () => clearInterval(timer),
  }
}
