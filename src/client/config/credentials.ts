import { readFile } from 'node:fs/promises'
import type { Clock } from '../../core/clock.js'
import { CredentialsError, toError } from '../../core/errors.js'

export interface ClientCertificate {
  readonly cert: string
  readonly key: string
}

export interface Credential {
  /** The value of the `Authorization` header. */
  readonly authorization?: string | undefined
  readonly certificate?: ClientCertificate | undefined
}

export interface Credentials {
  current(): Credential | Promise<Credential>
  /** The server answered 401 to this credential. Without this method there is no better one to try. */
  rejected?(credential: Credential): void
}

const REREAD_MS = 60_000

export function bearer(token: string): string {
  // Checked here because Node's own complaint about a header can quote the value.
  if (!/^[\x20-\x7e]+$/.test(token)) throw new CredentialsError('the token is empty or has unprintable characters')
  return `Bearer ${token}`
}

/** Reads files again every minute, and after a 401, since the kubelet and certificate managers rotate them. */
export function rereadCredentials(read: () => Promise<Credential>, clock: Clock): Credentials {
  let last: Credential | undefined
  let reading: Promise<Credential> | undefined
  let readAt = 0
  return {
    current() {
      if (reading && clock.monotonic() - readAt < REREAD_MS) return reading
      readAt = clock.monotonic()
      return (reading = read().then(
        (credential) => (last = credential),
        (error: unknown) => {
          if (last) return last
          reading = undefined
          throw new CredentialsError(`cannot read the credentials: ${toError(error).message}`, { cause: error })
        },
      ))
    },
    rejected() {
      reading = undefined
    },
  }
}

export async function readBearer(path: string): Promise<string> {
  return bearer((await readFile(path, 'utf8')).trim())
}
