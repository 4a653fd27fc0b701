import { DEFAULT_CIPHERS, type SecureVersion } from 'node:tls'

/** Options of `node:tls`, which is also what `createAdmissionServer` takes. */
export interface TlsSettings {
  readonly minVersion: SecureVersion
  readonly ciphers: string
}

const VERSIONS: Readonly<Record<string, SecureVersion>> = { 0: 'TLSv1', 1: 'TLSv1.1', 2: 'TLSv1.2', 3: 'TLSv1.3' }
const TLS13_SUITES = ['TLS_AES_128_GCM_SHA256', 'TLS_AES_256_GCM_SHA384', 'TLS_CHACHA20_POLY1305_SHA256']

/** Go's suites by IANA name. Those that OpenSSL no longer ships (RC4, 3DES) are accepted and map to nothing. */
const SUITES = new Map<string, string | undefined>([
  ...TLS13_SUITES.map((name) => [name, name] as const),
  ...['RSA', 'ECDHE_RSA', 'ECDHE_ECDSA'].flatMap((exchange) => {
    const prefix = exchange === 'RSA' ? '' : `${exchange.replace('_', '-')}-`
    const chacha = exchange === 'RSA' ? [] : ['CHACHA20_POLY1305', 'CHACHA20_POLY1305_SHA256']
    return [
      ['AES_128_CBC_SHA', 'AES128-SHA'],
      ['AES_256_CBC_SHA', 'AES256-SHA'],
      ['AES_128_CBC_SHA256', 'AES128-SHA256'],
      ['AES_128_GCM_SHA256', 'AES128-GCM-SHA256'],
      ['AES_256_GCM_SHA384', 'AES256-GCM-SHA384'],
      ...chacha.map((name) => [name, 'CHACHA20-POLY1305']),
      ['RC4_128_SHA'],
      ['3DES_EDE_CBC_SHA'],
    ].map(([iana, openssl]) => [`TLS_${exchange}_WITH_${iana}`, openssl && prefix + openssl] as const)
  }),
])

/** Empty means 1.2. */
export function parseTlsVersion(text: string): SecureVersion {
  const version = text === '' ? 'TLSv1.2' : VERSIONS[/^(?:1\.|VersionTLS1)(\d)$/.exec(text)?.[1] ?? '']
  if (!version) throw new Error('use 1.0 to 1.3, or VersionTLS10 to VersionTLS13')
  return version
}

/** Comma-separated IANA names in, OpenSSL's names out. */
export function parseCipherSuites(text: string): string[] | undefined {
  const names = text.split(',').flatMap((name) => name.trim() || [])
  if (names.length === 0) return undefined
  const unknown = names.find((name) => !SUITES.has(name))
  if (unknown) throw new Error(`${unknown} is unknown; use IANA names such as TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256`)
  return names.flatMap((name) => SUITES.get(name) ?? [])
}

export function tlsSettings(minVersion: SecureVersion, chosen: readonly string[] | undefined): TlsSettings {
  // As in Go, the list never restricts TLS 1.3.
  const suites = chosen ? [...new Set([...TLS13_SUITES, ...chosen])] : [DEFAULT_CIPHERS]
  // OpenSSL 3 refuses the signatures of TLS 1.0 and 1.1 at any higher level.
  const legacy = minVersion === 'TLSv1' || minVersion === 'TLSv1.1'
  return { minVersion, ciphers: [...suites, ...(legacy ? ['@SECLEVEL=0'] : [])].join(':') }
}
