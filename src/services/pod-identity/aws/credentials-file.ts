import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { dirname } from 'node:path'
import { isRecord, ConfigError, keyText, type Logger } from '../../../index.js'
import { fieldOf, parseObject, unknownKeys } from './json-config.js'

const POLL_MS = 250
const NAME = /^[a-z0-9.-]+$/

type Report = (problem: string) => void

function reportUnknown(what: string, object: Record<string, unknown>, names: string[], report: Report): void {
  const unknown = unknownKeys(object, names)
  if (unknown) report(`${what} ${unknown}`)
}

function parseIdentity(identity: unknown, report: Report): string {
  if (!isRecord(identity)) throw new ConfigError('it must be an object with namespace and serviceAccount')
  reportUnknown('an identity', identity, ['namespace', 'serviceAccount'], report)
  const namespace = fieldOf(identity, 'namespace', 'string')
  const name = fieldOf(identity, 'serviceAccount', 'string')
  if (namespace && name && NAME.test(namespace) && NAME.test(name)) return keyText({ namespace, name })
  throw new ConfigError('namespace and serviceAccount must be exact Kubernetes names')
}

/** The accounts that get container credentials, as `namespace/name`. Throws `ConfigError`, and reports what it skips. */
export function parseCredentialsFile(text: string, report: Report = () => {}): Set<string> {
  const file = parseObject(text)
  reportUnknown('the file', file, ['identities'], report)
  const identities = fieldOf(file, 'identities', 'object') ?? []
  if (!Array.isArray(identities)) throw new ConfigError('identities must be a JSON array')
  return new Set(
    identities.flatMap((identity: unknown) => {
      try {
        return parseIdentity(identity, report)
      } catch (error) {
        report(`skipped ${JSON.stringify(identity)}: ${(error as Error).message}`)
        return []
      }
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
  /** The accounts, or why the file cannot be read now. */
  readonly accounts: ReadonlySet<string> | Error
  /** Whether a valid version has ever been read. */
  readonly hasLoaded: boolean
  stop(): void
}

/**
 * Follows the file by its contents, since a mounted ConfigMap changes by a swap of symlinks that file watchers miss.
 * A missing file lists nobody.
 */
export async function followCredentialsFile(path: string, log: Logger): Promise<CredentialsFile> {
  if (!existsSync(dirname(path))) {
    throw new ConfigError(`the folder of the credentials file ${path} does not exist; mount it, or correct the path`)
  }
  let accounts: Set<string> | Error = new Set()
  let seen: Buffer | undefined
  let hasLoaded = false

  async function load(): Promise<void> {
    try {
      const bytes = await readBytes(path).catch((error: unknown) => {
        seen = undefined
        throw error
      })
      if (seen?.equals(bytes)) return
      seen = bytes
      accounts = parseCredentialsFile(bytes.toString(), (problem) =>
        log.warn({ path, problem }, 'part of the credentials file is unusable'),
      )
      hasLoaded = true
      log.info({ path, accounts: accounts.size }, 'loaded the credentials file')
    } catch (error) {
      const { message: problem } = error as Error
      if (!(accounts instanceof Error) || accounts.message !== problem)
        log.error({ path, problem }, 'the credentials file is unusable')
      accounts = error as Error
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
    get hasLoaded() {
      return hasLoaded
    },
    stop: () => clearInterval(timer),
  }
}
