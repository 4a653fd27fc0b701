import { getCiphers, type SecureVersion } from 'node:tls'
import type { Client } from '../../client/index.js'
import { type Clock, sleep } from '../../core/clock.js'
import { isRefusal, UnknownKindError } from '../../core/errors.js'
import { jsonEqual } from '../../core/json.js'
import type { Logger } from '../../core/logger.js'
import type { Kind, KubeObject } from '../../core/object.js'
import { parseTlsVersion, type TlsSettings, tlsSettings } from '../../support/tls-settings.js'

/** What the user asked for, if anything. */
export interface TlsChoice {
  readonly minVersion: SecureVersion | undefined
  readonly suites: readonly string[] | undefined
}

export interface TlsProfile {
  readonly type?: string
  readonly custom?: { readonly minTLSVersion?: string; readonly ciphers?: readonly string[] }
}

const ApiServer: Kind<KubeObject & { readonly spec?: { readonly tlsSecurityProfile?: TlsProfile } }> = {
  apiVersion: 'config.openshift.io/v1',
  kind: 'APIServer',
}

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

/** An unset profile means Intermediate. Custom ones name their suites as OpenSSL does. */
export function profileSettings({ type, custom }: TlsProfile = {}): TlsSettings {
  if (type === 'Old') return tlsSettings('TLSv1', OLD)
  if (type === 'Modern') return tlsSettings('TLSv1.3', undefined)
  if (type !== 'Custom' || !custom) return tlsSettings('TLSv1.2', INTERMEDIATE)
  const shipped = new Set(getCiphers())
  const suites = custom.ciphers?.filter((name) => shipped.has(name.toLowerCase()))
  return tlsSettings(parseTlsVersion(custom.minTLSVersion ?? ''), suites?.length ? suites : undefined)
}

export interface ProfileWatch {
  /** Called once, when OpenShift's profile no longer gives the settings that are in use. */
  readonly onChange: () => void
  readonly clock: Clock
  readonly signal: AbortSignal
}

const POLL_MS = 30_000

/** It polls, because `get` is the only right to this object that deployments are known to have. */
async function followProfile(
  inUse: TlsSettings,
  client: Client,
  log: Logger,
  { onChange, clock, signal }: ProfileWatch,
): Promise<void> {
  while (!signal.aborted) {
    try {
      await sleep(clock, POLL_MS, signal)
      const config = await client.get(ApiServer, { name: 'cluster' }, { signal })
      if (config && !jsonEqual(profileSettings(config.spec?.tlsSecurityProfile), inUse)) return onChange()
    } catch (err) {
      log.debug({ err }, "could not check OpenShift's TLS profile")
    }
  }
}

/** The choice if either part is given, else OpenShift's cluster-wide profile, else the defaults. */
export async function resolveTls(
  { minVersion: version, suites }: TlsChoice,
  client: Client,
  log: Logger,
  watch: ProfileWatch,
): Promise<TlsSettings> {
  if (!version && !suites) {
    try {
      const config = await client.get(ApiServer, { name: 'cluster' })
      if (config) {
        const settings = profileSettings(config.spec?.tlsSecurityProfile)
        void followProfile(settings, client, log, watch)
        return settings
      }
    } catch (err) {
      if (isRefusal(err)) log.warn({ err }, "cannot read OpenShift's TLS profile; using the defaults")
      else if (!(err instanceof UnknownKindError)) throw err
    }
  }
  return tlsSettings(version ?? 'TLSv1.2', suites)
}
