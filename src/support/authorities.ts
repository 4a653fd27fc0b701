import { X509Certificate } from 'node:crypto'
import { readdirSync, readFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { rootCertificates } from 'node:tls'
import { plainLines } from './text.js'

/** The PEM certificates that a new connection trusts. `undefined` leaves the choice to Node. */
export type Authorities = () => string | undefined

function attempt<T>(work: () => T): T | undefined {
  try {
    return work()
  } catch {
    return undefined
  }
}

/** Damaged certificates are skipped, as Go skips them. OpenSSL would stop at the first. */
function certificatesIn(text: string | undefined): string[] {
  const blocks = plainLines(text ?? '').match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []
  return blocks.filter((block) => attempt(() => new X509Certificate(block)))
}

function bundle(certificates: readonly string[]): string {
  return [...new Set(certificates)].map((certificate) => `${certificate}\n`).join('')
}

/** Reads a cluster's authorities now, and again for each connection, since they rotate. A bad read changes nothing. */
export function rereadAuthorities(read: () => string | undefined): Authorities | undefined {
  const first = read()
  if (first === undefined) return undefined
  let last = first
  return () => (last = bundle(certificatesIn(attempt(read))) || last)
}

/**
 * The authorities for a host that has none of its own. As in Go, `SSL_CERT_FILE` and `SSL_CERT_DIR` each replace one
 * of the two usual sources, so only both together leave the usual roots out, and what cannot be read is passed over.
 */
export function systemAuthorities({
  SSL_CERT_FILE: file,
  SSL_CERT_DIR: directories,
  NODE_EXTRA_CA_CERTS: extra,
}: NodeJS.ProcessEnv): Authorities {
  if (!file && !directories) return () => undefined
  const filesIn = (directory: string): string[] =>
    attempt(() => readdirSync(directory).map((name) => join(directory, name))) ?? []
  function load(): string {
    const paths = [file, extra, ...(directories?.split(delimiter).flatMap(filesIn) ?? [])]
    const found = paths.flatMap((path) => certificatesIn(path && attempt(() => readFileSync(path, 'utf8'))))
    // Node would take an empty text for no choice at all.
    return bundle([...found, ...(file && directories ? [] : rootCertificates)]) || '\n'
  }
  let loaded: string | undefined
  return () => (loaded ??= load())
}
