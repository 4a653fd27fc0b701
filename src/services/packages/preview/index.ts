/**
 * What the service would do to each App of a cluster, whether kapp-controller or the service has deployed it.
 *
 * - It runs the service's own code, so the two cannot disagree.
 * - It reads as the caller, and sends nothing but reads, access reviews and dry runs.
 * - Sources pass the address rule, and a chart looks up only what its App's account could.
 */
import { type Client, ConfigError, isRefusal, UnknownKindError } from '../../../index.js'
import { ConfigMap, Secret } from '../../../kinds/index.js'
import { CONFIG_NAME, type Config, parseConfig, readConfigData } from '../config.js'
import { App } from '../kinds.js'
import { GLOBAL_NAMESPACE, type PackagesOptions, settingsOf } from '../service.js'
import { type AppPreview, previewApp } from './app.js'

export type { Action, AppPreview, ObjectPreview } from './app.js'

export interface PreviewOptions extends Omit<PackagesOptions, 'concurrency' | 'clock' | 'systemNamespace'> {
  /** Where `kapp-controller-config` is. */
  readonly systemNamespace: string
  /** Default: all. */
  readonly namespace?: string | undefined
  /** Default: every App. */
  readonly name?: string | undefined
  readonly onWarning: (line: string) => void
}

async function readConfig(client: Client, options: PreviewOptions): Promise<Config> {
  const namespace = options.systemNamespace
  const data = await readConfigData(client, namespace, Secret, ConfigMap).catch((error: unknown) => {
    if (!isRefusal(error)) throw error
    options.onWarning(`you may not read ${namespace}/${CONFIG_NAME}, so the default settings are used`)
    return new Map<string, Buffer>()
  })
  return parseConfig(data, settingsOf(options))
}

export async function* previewApps(client: Client, options: PreviewOptions): AsyncGenerator<AppPreview> {
  const { namespace, name, globalNamespace = GLOBAL_NAMESPACE } = options
  const previewing = {
    client,
    globalNamespace,
    config: await readConfig(client, options),
    signal: new AbortController().signal,
  }
  const fields = name === undefined ? undefined : { 'metadata.name': name }
  // Only their names, since a page would expire while its Apps are rendered.
  const found = await client.list(App, { namespace, fields, metadataOnly: true }).catch((error: unknown) => {
    throw error instanceof UnknownKindError ? new ConfigError(`${client.server} does not serve Carvel's Apps`) : error
  })
  if (name !== undefined && found.length === 0)
    throw new ConfigError(`there is no App ${name}${namespace ? ` in ${namespace}` : ''}`)
  for (const { metadata } of found) {
    const app = await client.get(App, metadata)
    if (app) yield await previewApp(app, previewing)
  }
}
