import { type Cache, type Client, type Logger, shareReads } from '../../../index.js'
import { ConfigMap } from '../../../kinds/index.js'
import { CONFIG_MAP_KEY, CONFIG_MAP_NAME, parseRoleMap, type RoleMap } from './role-map.js'

/** The roles, or why the ConfigMap cannot be read. Earlier roles never stand in for unreadable ones. */
export type Roles = RoleMap | Error

export interface RoleSource {
  /** What the watch has delivered, or `undefined` until its first list has arrived. */
  peek(): Roles | undefined
  /** Reflects every write that was completed before the call. */
  read(timeoutMs: number): Promise<Roles>
}

export function followRoleMap(client: Client, cache: Cache, namespace: string, log: Logger): RoleSource {
  const key = { namespace, name: CONFIG_MAP_NAME }
  const informer = cache.informer(ConfigMap, { namespaces: [namespace], fields: { 'metadata.name': key.name } })
  const readShared = shareReads(readFresh)
  const parsed = new WeakMap<ConfigMap, Roles>()
  const none: RoleMap = new Map()
  let synced = false

  function parse({ data = {} }: ConfigMap): Roles {
    const report = (problem: string): void => log.warn({ ...key, problem }, 'part of the ConfigMap is unusable')
    if (!(CONFIG_MAP_KEY in data) && Object.keys(data).length > 0) report(`it has no key "${CONFIG_MAP_KEY}"`)
    try {
      const { roles, problems } = parseRoleMap(data[CONFIG_MAP_KEY] ?? '')
      problems.forEach(report)
      return roles
    } catch (error) {
      log.error({ ...key, problem: (error as Error).message }, 'the ConfigMap of roles is unusable')
      return new Error(`the ConfigMap of roles is unusable: ${(error as Error).message}`)
    }
  }

  function rolesIn(configMap: ConfigMap | undefined): Roles {
    if (!configMap) return none
    const roles = parsed.get(configMap) ?? parse(configMap)
    parsed.set(configMap, roles)
    return roles
  }
  // So that a mistake is logged when it is made, and not at the next pod.
  informer.on(({ type, object }) => type === 'delete' || rolesIn(object))

  /** The ConfigMap may hold a megabyte, so its version is asked for first. */
  async function readFresh(signal: AbortSignal): Promise<ConfigMap | undefined> {
    const live = await client.get(ConfigMap, key, { metadataOnly: true, signal })
    const cached = informer.peek(key)
    if (live && live.metadata.resourceVersion === cached?.metadata.resourceVersion) return cached
    return live && informer.refresh(key, { signal })
  }

  return {
    peek() {
      synced ||= informer.status().every((watch) => watch.synced)
      return synced ? rolesIn(informer.peek(key)) : undefined
    },
    read: async (timeoutMs) => rolesIn(await readShared(AbortSignal.timeout(Math.ceil(timeoutMs)))),
  }
}
