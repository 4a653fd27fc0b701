import type { Cache, Logger } from '../../index.js'
import { ConfigMap } from '../../kinds/index.js'
import { CONFIG_MAP_KEY, CONFIG_MAP_NAME, parseRoleMap, type RoleMap } from './role-map.js'

export interface RoleSource {
  /** The present roles, or `undefined` until the first list has arrived. */
  current(): RoleMap | undefined
  /** Waits for that list. */
  loaded(timeoutMs: number): Promise<void>
}

/** Each valid revision replaces the whole mapping, and deletion empties it. An invalid one keeps the previous. */
export function followRoleMap(cache: Cache, namespace: string, log: Logger): RoleSource {
  const key = { namespace, name: CONFIG_MAP_NAME }
  const informer = cache.informer(ConfigMap, { namespaces: [namespace], fields: { 'metadata.name': key.name } })
  let roles: RoleMap = new Map()
  let parsed: ConfigMap | undefined
  let synced = false

  function update(configMap: ConfigMap | undefined): void {
    if (configMap === parsed) return
    // A namesake inherits nothing, even if its own contents are invalid.
    if (configMap?.metadata.uid !== parsed?.metadata.uid) roles = new Map()
    parsed = configMap
    try {
      const result = parseRoleMap(configMap?.data?.[CONFIG_MAP_KEY] ?? '')
      roles = result.roles
      for (const problem of result.problems) log.warn({ ...key, problem }, 'part of the ConfigMap is unusable')
    } catch (error) {
      log.error({ ...key, problem: (error as Error).message }, 'keeping the previous roles of the ConfigMap')
    }
  }
  informer.on(({ type, object }) => update(type === 'delete' ? undefined : object))

  return {
    current() {
      if (synced) return roles
      synced = informer.status().every((watch) => watch.synced)
      if (!synced) return undefined
      update(informer.peek(key))
      return roles
    },
    loaded: (timeoutMs) => informer.synced({ signal: AbortSignal.timeout(Math.ceil(timeoutMs)) }),
  }
}
