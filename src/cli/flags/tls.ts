import type { SecureVersion } from 'node:tls'
import { parseCipherSuites, parseTlsVersion, type TlsSettings, tlsSettings } from '../../support/tls-settings.js'
import { flag, type Flag, type FlagValues } from './flags.js'

export const tlsFlags = {
  'tls-min-version': flag.custom(
    'version',
    '',
    'the oldest TLS to accept, 1.0 to 1.3; empty means 1.2',
    parseTlsVersion,
  ),
  'tls-cipher-suites': flag.custom('a,b', '', 'IANA names of the suites for TLS 1.2 and older', parseCipherSuites),
}

const versionFlag = tlsFlags['tls-min-version']
const optionalVersion: Flag<SecureVersion | undefined> = {
  ...versionFlag,
  description: "the oldest TLS to accept, 1.0 to 1.3; default: OpenShift's profile, if any, else 1.2",
  parse: (texts) => (texts.at(-1) ? versionFlag.parse(texts) : undefined),
}

/** The TLS flags, telling "not given" from "1.2". */
export const optionalTlsFlags = { ...tlsFlags, 'tls-min-version': optionalVersion }

export function tlsOptions(flags: FlagValues<typeof tlsFlags>): TlsSettings {
  return tlsSettings(flags['tls-min-version'], flags['tls-cipher-suites'])
}
