import { getCiphers, type SecureVersion } from 'node:tls'
import type { Client } from '../../client/index.js'
import { isRefusal, UnknownKindError } from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import type { Kind, KubeObject } from '../../core/object.js'
import type { Flag, FlagValues } from '../flags/flags.js'
import { tlsFlags, tlsOptions } from '../flags/tls.js'

export type TlsSettings = ReturnType<typeof tlsOptions>

export interface TlsProfile {
  readonly type?: string
  readonly custom?: { readonly minTLSVersion?: string; readonly ciphers?: readonly string[] }
}

const ApiServer: Kind<KubeObject & { readonly spec?: { readonly tlsSecurityProfile?: TlsProfile } }> = {
  apiVersion: 'config.openshift.io/v1',
  kind: 'APIServer',
}

const versionFlag = tlsFlags['tls-min-version']
const optionalVersion: Flag<SecureVersion | undefined> = {
  ...versionFlag,
  description: "the oldest TLS to accept, 1.0 to 1.3; default: OpenShift's profile, if any, else 1.2",
  parse: (texts) => (texts.at(-1) ? versionFlag.parse(texts) : undefined),
}

/** The TLS flags, telling "not given" from "1.2". */
export const optionalTlsFlags = { ...tlsFlags, 'tls-min-version': optionalVersion }

const ecdhe = (ciphers: string[]): string[] => ciphers.flatMap((name) => [`ECDHE-ECDSA-${name}`, `ECDHE-RSA-${name}`])
const INTERMEDIATE = ecdhe(['AES128-GCM-SHA256', 'AES256-GCM-SHA384', 'CHACHA20-POLY1305'])
const OLD = [
  ...INTERMEDIATE,
  ...ecdhe(['AES128-SHA256', 'AES128-SHA', 'AES256-SHA']),
  'AES128-GCM-SHA256',
  'AES256-GCM-SHA384',
  'AES128-SHA256',
  'AES128-SHA',
  'AES256-SHA',
]

const settings = (version: SecureVersion, suites: string[] | undefined): TlsSettings =>
  tlsOptions({ 'tls-min-version': version, 'tls-cipher-suites': suites })

/** An unset profile means Intermediate. Custom ones name their suites as OpenSSL does. */
export function profileSettings({ type, custom }: TlsProfile = {}): TlsSettings {
  if (type === 'Old') return settings('TLSv1', OLD)
  if (type === 'Modern') return settings('TLSv1.3', undefined)
  if (type !== 'Custom' || !custom) return settings('TLSv1.2', INTERMEDIATE)
  const shipped = new Set(getCiphers())
  const suites = custom.ciphers?.filter((name) => shipped.has(name.toLowerCase()))
  return settings(versionFlag.parse([custom.minTLSVersion ?? '']), suites?.length ? suites : undefined)
}

/** The flags if either is given, else OpenShift's cluster-wide profile, else the defaults. */
export async function resolveTls(
  flags: FlagValues<typeof optionalTlsFlags>,
  client: Client,
  log: Logger,
): Promise<TlsSettings> {
  const { 'tls-min-version': version, 'tls-cipher-suites': suites } = flags
  if (!version && !suites) {
    try {
      const config = await client.get(ApiServer, { name: 'cluster' })
      if (config) return profileSettings(config.spec?.tlsSecurityProfile)
    } catch (err) {
      if (isRefusal(err)) log.warn({ err }, "cannot read OpenShift's TLS profile; using the defaults")
      else if (!(err instanceof UnknownKindError)) throw err
    }
  }
  return settings(version ?? 'TLSv1.2', suites)
}
