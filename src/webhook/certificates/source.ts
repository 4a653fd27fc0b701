import { readFile } from 'node:fs/promises'
import { createSecureContext } from 'node:tls'
import { sleep } from '../../core/clock.js'
import { ConfigError, toError } from '../../core/errors.js'
import type { CertificateProvider, ProviderContext } from './provider.js'
import type { CertificateFiles, CertificatePair, CertificateSource } from './types.js'
import { readLeaf } from './x509.js'

function checkPair(pair: CertificatePair, origin: string): CertificatePair {
  try {
    readLeaf(pair)
    createSecureContext(pair)
    return pair
  } catch (cause) {
    throw new ConfigError(`${origin} are not a matching PEM certificate and key: ${toError(cause).message}`, { cause })
  }
}

async function readPair({ certFile, keyFile }: CertificateFiles): Promise<CertificatePair> {
  try {
    return { cert: await readFile(certFile, 'utf8'), key: await readFile(keyFile, 'utf8') }
  } catch (cause) {
    throw new ConfigError(`cannot read the serving certificate: ${toError(cause).message}; check the path`, { cause })
  }
}

/** Compares contents, since a mounted Secret changes by a swap of symlinks that file watchers miss. */
async function openFiles(
  files: CertificateFiles,
  { log, clock, signal }: ProviderContext,
): Promise<CertificateProvider> {
  const origin = `${files.certFile} and ${files.keyFile}`
  let served = checkPair(await readPair(files), origin)

  async function poll(present: (pair: CertificatePair) => void): Promise<never> {
    let lastProblem = ''
    for (;;) {
      await sleep(clock, files.pollIntervalMs ?? 1000, signal)
      try {
        const pair = await readPair(files)
        if (pair.cert !== served.cert || pair.key !== served.key) present((served = checkPair(pair, origin)))
        lastProblem = ''
      } catch (error) {
        const { message } = toError(error)
        if (message !== lastProblem) log.warn({ problem: message }, 'keeping the previous certificate')
        lastProblem = message
      }
    }
  }

  // Only the signal ends the loop.
  return { pair: served, follow: async (_port, present) => void poll(present).catch(() => {}) }
}

export async function openCertificate(source: CertificateSource, ctx: ProviderContext): Promise<CertificateProvider> {
  if ('certFile' in source) return openFiles(source, ctx)
  if ('secret' in source) return (await import('./self-issued.js')).openSelfIssued(source, ctx)
  return { pair: checkPair({ cert: source.cert, key: source.key }, '`cert` and `key`'), follow: async () => {} }
}

/** A pair for loopback that lasts a year, from an authority that is thrown away, so that nobody can verify it. */
export async function selfSignedPair(now: number): Promise<CertificatePair> {
  const { issueAuthority, issueLeaf } = await import('./issue.js')
  const validity = { now, lifetimeMs: 365 * 86_400_000 }
  return issueLeaf(await issueAuthority(validity), ['localhost', '127.0.0.1'], validity)
}
