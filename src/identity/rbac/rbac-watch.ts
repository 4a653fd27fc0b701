import { type Environment, type InformerOptions, ScopedCache, retryDelayMs } from '../../cache/index.js'
import { sleep } from '../../core/clock.js'
import { isRefusal } from '../../core/errors.js'
import type { Kind } from '../../core/object.js'
import { EVERY_ACCOUNT, type Grant, audiencesChanged, grantOf, roleId } from './grants.js'

/** Rights may have changed for these audiences, in one namespace or everywhere. */
export type RightsListener = (audiences: readonly string[], namespace: string | undefined) => void

const apiVersion = 'rbac.authorization.k8s.io/v1'
const CLUSTER_KINDS = ['ClusterRoleBinding', 'ClusterRole'].map((kind) => ({ apiVersion, kind }))
const NAMESPACED_KINDS = ['RoleBinding', 'Role'].map((kind) => ({ apiVersion, kind }))
const BINDINGS: InformerOptions<never, object> = {
  transform: grantOf,
  indexes: { role: (grant) => (grant as Grant).role },
}
const ROLES: InformerOptions<never, object> = { metadataOnly: true, transform: () => ({}) }

/** Watches as much of RBAC as access reviews say that it may, and tells whose rights each change concerns. */
export class RbacWatch {
  readonly cache: ScopedCache
  private readonly stopping = new AbortController()
  private readonly considered = new Set<string>()
  private readonly seenWhole = new WeakSet<object>()
  private readonly everywhere: Promise<boolean>
  private mayWatchAll = false
  private wasComplete = false

  constructor(
    private readonly environment: Environment,
    private readonly listener: RightsListener,
  ) {
    const { client, clock, logger } = environment
    this.cache = new ScopedCache({ client, clock, logger, onStatus: () => this.statusChanged() })
    const clusterKinds = this.watchIfAllowed(CLUSTER_KINDS, undefined)
    this.everywhere = this.watchIfAllowed(NAMESPACED_KINDS, undefined)
    void Promise.all([clusterKinds, this.everywhere]).then((allowed) => (this.mayWatchAll = !allowed.includes(false)))
  }

  /** Whether every change to RBAC is seen. */
  private get complete(): boolean {
    return (
      this.mayWatchAll &&
      this.cache.status().informers.every((informer) => informer.status().every(({ synced }) => synced))
    )
  }

  /** Where roles cannot be watched cluster-wide, tries the namespaces that accounts turn out to use. */
  consider(namespace: string): void {
    if (this.mayWatchAll || this.considered.has(namespace)) return
    this.considered.add(namespace)
    void this.everywhere.then((allowed) => allowed || this.watchIfAllowed(NAMESPACED_KINDS, namespace))
  }

  stop(): void {
    this.stopping.abort()
    this.cache.stop()
  }

  private async watchIfAllowed(kinds: readonly Kind[], namespace: string | undefined): Promise<boolean> {
    const { client, clock, pollIntervalMs } = this.environment
    const { signal } = this.stopping
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        // One at a time, since a manager without these rights asks again for each namespace of its accounts.
        for (const kind of kinds)
          for (const verb of ['list', 'watch']) if (!(await client.can({ kind, verb, namespace, signal }))) return false
        for (const kind of kinds) this.watch(kind, namespace)
        return true
      } catch (error) {
        await sleep(clock, retryDelayMs(error, failures, pollIntervalMs, Math.random()), signal).catch(() => {})
      }
    }
    return false
  }

  private watch(kind: Kind, namespace: string | undefined): void {
    const isBinding = kind.kind.endsWith('Binding')
    const informer = this.cache.informer(kind, {
      ...(isBinding ? BINDINGS : ROLES),
      namespaces: namespace ? [namespace] : undefined,
      shortNames: true,
    })
    informer.on((event) => {
      if (event.type === 'add' && event.initial) return
      const { namespace: scope, name } = event.object.metadata
      if (!isBinding) return this.roleChanged(roleId(kind.kind, scope, name), scope)
      const previous = event.type === 'update' ? event.previous : event.type === 'delete' ? event.object : undefined
      const current = event.type === 'delete' ? undefined : event.object
      this.listener(audiencesChanged(previous as Grant | undefined, current as Grant | undefined), scope)
    })
  }

  private roleChanged(role: string, namespace: string | undefined): void {
    this.listener([], namespace)
    for (const informer of this.cache.status().informers) {
      if (!informer.kind.endsWith('Binding')) continue
      for (const grant of informer.peekAll({ role }) as Grant[])
        this.listener(grant.audiences, grant.metadata.namespace)
    }
  }

  /** Changes made before the first lists went unseen, and so will those made while a watch is refused. */
  private statusChanged(): void {
    if (this.stopping.signal.aborted) return
    const { complete } = this
    if (complete !== this.wasComplete) this.listener([EVERY_ACCOUNT], undefined)
    this.wasComplete = complete
    if (this.mayWatchAll) return
    for (const informer of this.cache.status().informers) {
      for (const { synced, error, namespace } of informer.status()) {
        // Most likely the namespace is gone. If an account uses it again, the review is made again.
        if (namespace && isRefusal(error)) queueMicrotask(() => this.forget(namespace))
        if (!synced || this.seenWhole.has(informer)) continue
        this.seenWhole.add(informer)
        this.listener([EVERY_ACCOUNT], namespace)
      }
    }
  }

  private forget(namespace: string): void {
    this.considered.delete(namespace)
    for (const informer of this.cache.status().informers)
      if (informer.status().some((watch) => watch.namespace === namespace)) informer.stop()
  }
}
