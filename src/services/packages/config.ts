import { X509Certificate } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { z } from 'zod'
import { ConfigError, isRefusal, type Kind, type Manager, outbound, parseDuration, type Reader } from '../../index.js'
import { ConfigMap, Secret } from '../../kinds/index.js'
import { PackageError } from './errors.js'
import { type Data, toData } from './references.js'
import { decodeText } from './render/yaml.js'
import type { Settings } from './settings.js'
import { SHORTEST_SYNC_PERIOD_MS } from './sync/timing.js'

export const CONFIG_NAME = 'kapp-controller-config'

/** The flags, together with what `kapp-controller-config` says now. */
export interface Config extends Settings {
  /** Raw options that every deploy starts from. An App's own come later, and so win. */
  readonly deployRawOptions: readonly string[]
  readonly appDefaultSyncPeriodMs: number
  readonly appMinimumSyncPeriodMs: number
  /** As it is written into an install's App. */
  readonly installDefaultSyncPeriod: string
}

/** Reads the settings as part of a run, which therefore runs again when they change. */
export type ReadConfig = (reader: Reader) => Promise<Config>

const plainKey = (key: string): string => key.toLowerCase().replaceAll(/[-_.]/g, '')

const proxyKeysOf = (data: Data): unknown => [...data].filter(([key]) => /proxy$/i.test(key))

/** An error names the key and never the value, since a proxy's address may hold a password. */
export function parseConfig(data: Data, flags: Settings, env: NodeJS.ProcessEnv = process.env): Config {
  function read<T>(key: string, expected: string, parse: (text: string) => T): T | undefined {
    const misspelt = [...data.keys()].find((given) => given !== key && plainKey(given) === plainKey(key))
    if (misspelt)
      throw new PackageError(`"${misspelt}" in the controller's settings, ${CONFIG_NAME}, must be spelt "${key}"`)
    try {
      const text = decodeText(data.get(key) ?? Buffer.alloc(0)).trim()
      return text ? parse(text) : undefined
    } catch {
      throw new PackageError(`"${key}" in the controller's settings, ${CONFIG_NAME}, must be ${expected}`)
    }
  }
  const duration = 'a duration such as 5m'
  const periodMs = (key: string): number => Math.max(read(key, duration, parseDuration) ?? 0, SHORTEST_SYNC_PERIOD_MS)
  const proxy = (key: string): URL | undefined =>
    read(key, 'an http, https or socks5 address', (text) => outbound.parseProxyUrl(text, key))
  const hosts = (key: string): string => read(key, 'a list of hosts', String) ?? ''
  const hostList = (key: string): string[] =>
    hosts(key)
      .toLowerCase()
      .split(/[\s,]+/)
      .filter(Boolean)
  const caCerts = read('caCerts', 'PEM certificates', (pem) => {
    new X509Certificate(pem)
    return pem
  })
  const rawOptions = read('kappDeployRawOptions', 'a JSON list such as ["--wait-timeout=5m"]', (text) =>
    z.array(z.string().startsWith('--')).parse(JSON.parse(text)),
  )
  const credentialHelpers = read('credentialHelpers', 'a JSON map such as {"gcr.io/team": "gcr"}', (text) =>
    z.record(z.string(), z.string().regex(/^[\w.-]+$/)).parse(JSON.parse(text)),
  )
  const installPeriod = read('packageInstallDefaultSyncPeriod', duration, (text) =>
    parseDuration(text) < SHORTEST_SYNC_PERIOD_MS ? '30s' : text,
  )
  return {
    ...flags,
    extraCa: [flags.extraCa, caCerts].filter(Boolean).join('\n') || undefined,
    proxies: {
      http: proxy('httpProxy'),
      https: proxy('httpsProxy'),
      noProxy: hosts('noProxy').replace('KAPPCTRL_KUBERNETES_SERVICE_HOST', env.KUBERNETES_SERVICE_HOST ?? ''),
    },
    unverifiedHosts: hostList('dangerousSkipTLSVerify'),
    plainHosts: hostList('dangerousAllowPlainHTTP'),
    credentialHelpers,
    deployRawOptions: rawOptions ?? [],
    appDefaultSyncPeriodMs: periodMs('appDefaultSyncPeriod'),
    appMinimumSyncPeriodMs: periodMs('appMinimumSyncPeriod'),
    installDefaultSyncPeriod: installPeriod ?? '10m0s',
  }
}

export async function readConfigData(
  reader: Pick<Reader, 'get'>,
  namespace: string,
  secrets: Kind<Secret>,
  configMaps: Kind<ConfigMap>,
): Promise<Data> {
  const key = { namespace, name: CONFIG_NAME }
  const secret = await reader.get(secrets, key)
  if (secret) return toData(undefined, secret.data)
  const configMap = await reader.get(configMaps, key)
  return toData(configMap?.data, configMap?.binaryData)
}

/** Follows the Secret `kapp-controller-config`, or else the ConfigMap of that name, in the controller's namespace. */
export function watchConfig({ cache, log }: Manager, namespace: string, flags: Settings): ReadConfig {
  const key = { namespace, name: CONFIG_NAME }
  const only = { namespaces: [namespace], fields: { 'metadata.name': CONFIG_NAME } }
  const [secrets, configMaps] = [cache.informer(Secret, only), cache.informer(ConfigMap, only)]
  let lastValid: { readonly config: Config; readonly data: Data } | undefined
  let lastProblem: string | undefined
  const warnOnce = (problem: string | undefined): void => {
    if (problem && problem !== lastProblem) log.warn(key, problem)
    lastProblem = problem
  }

  return async (reader) => {
    let data: Data = new Map()
    try {
      data = await readConfigData(reader, namespace, secrets, configMaps)
      lastValid = { config: parseConfig(data, flags), data }
      warnOnce(undefined)
      return lastValid.config
    } catch (error) {
      if (isRefusal(error)) {
        // They may name a proxy by now, whatever they said when they could last be read.
        const problem = `the controller may not read its settings, so nothing is synced; grant it get, list and watch on the Secret and the ConfigMap ${namespace}/${CONFIG_NAME}`
        warnOnce(problem)
        throw new ConfigError(problem)
      }
      if (!(error instanceof PackageError)) throw error
      // Going on with the defaults, or with settings from before a proxy was named, could bypass that proxy.
      const usable =
        lastValid && isDeepStrictEqual(proxyKeysOf(data), proxyKeysOf(lastValid.data)) ? lastValid : undefined
      warnOnce(`${error.message}; ${usable ? 'the last valid settings stay in force' : 'nothing is synced'}`)
      if (!usable) throw error
      return usable.config
    }
  }
}
