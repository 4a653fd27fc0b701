import { type Environment, type Informer, type InformerOptions, ScopedCache, retryDelayMs } from '../../cache/index.js'
import { sleep } from '../../core/clock.js'
import { isRefusal } from '../../core/errors.js'
import type { Kind, KubeObject } from '../../core/object.js'
import type { Ledger } from '../../tenancy/index.js'
import { Dependency } from '../../tracking/dependencies.js'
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

/** Two watches, or the answer that they are not allowed. */
const NAMESPACE_BYTES = { watched: 32 << 10, considered: 1 << 10 }

interface Considered {
  readonly dependency: Dependency
  readonly informers: Informer<KubeObject>[]
  readonly forget: () => void
}

/** Watches as much of RBAC as access reviews say that it may, and tells whose rights each change concerns. */
export class RbacWatch {
  readonly cache: ScopedCache
  private readonly stopping = new AbortController()
  private readonly considered = new Map<string, Considered>()
  private readonly seenWhole = new WeakSet<object>()
  private readonly everywhere: Promise<boolean>
  private mayWatchAll = false
  private wasComplete = false

  constructor(
    private readonly environment: Environment & { readonly ledger: Ledger },
    private readonly listener: RightsListener,
  ) {
    const { client, clock, logger } = environment
    this.cache = new ScopedCache({ client, clock, logger, onStatus: () => this.statusChanged() })
    const clusterKinds = this.watchEverywhere(CLUSTER_KINDS)
    this.everywhere = this.watchEverywhere(NAMESPACED_KINDS)
    void Promise.all([clusterKinds, this.everywhere]).then((allowed) => (this.mayWatchAll = !allowed.includes(false)))
  }

  /** Whether every change to RBAC is seen. */
  private get complete(): boolean {
    return (
      this.mayWatchAll &&
      this.cache.status().informers.every((informer) => informer.status().every(({ synced }) => synced))
    )
  }

  /**
   * Where roles cannot be watched cluster-wide, tries a namespace that an account uses, for as long as the result is
   * held. Tenants can name any number, so each is charged. Without room, short watches still see a revocation.
   */
  consider(namespace: string, tenant: string): Dependency | undefined {
    const { ledger } = this.environment
    const known = this.considered.get(namespace)
    if (this.mayWatchAll || known) return known?.dependency
    let bytes = NAMESPACE_BYTES.considered + 2 * namespace.length
    if (ledger.refusalOf(tenant, bytes + NAMESPACE_BYTES.watched, 'upkeep')) return undefined
    ledger.charge(tenant, bytes)
    const isCurrent = (): boolean => this.considered.get(namespace) === entry
    const forget = (): void => {
      if (!isCurrent()) return
      this.considered.delete(namespace)
      for (const informer of entry.informers) informer.stop()
      ledger.charge(tenant, -bytes)
    }
    const entry: Considered = { dependency: new Dependency(forget), informers: [], forget }
    this.considered.set(namespace, entry)
    void this.everywhere.then(async (isWatched) => {
      if (isWatched || !(await this.mayWatch(NAMESPACED_KINDS, namespace, isCurrent)) || !isCurrent()) return
      entry.informers.push(...NAMESPACED_KINDS.map((kind) => this.watch(kind, namespace)))
      ledger.charge(tenant, NAMESPACE_BYTES.watched)
      bytes += NAMESPACE_BYTES.watched
    })
    return entry.dependency
  }

  stop(): void {
    this.stopping.abort()
    for (const { forget } of this.considered.values()) forget()
    this.cache.stop()
  }

  private async watchEverywhere(kinds: readonly Kind[]): Promise<boolean> {
    const isAllowed = (await this.mayWatch(kinds, undefined, () => true)) && !this.stopping.signal.aborted
    if (isAllowed) for (const kind of kinds) this.watch(kind, undefined)
    return isAllowed
  }

  private async mayWatch(
    kinds: readonly Kind[],
    namespace: string | undefined,
    isWanted: () => boolean,
  ): Promise<boolean> {
    const { client, clock, pollIntervalMs } = this.environment
    const { signal } = this.stopping
    for (let failures = 1; !signal.aborted && isWanted(); failures++) {
      try {
        // One at a time, since a manager without these rights asks again for each namespace of its accounts.
        for (const kind of kinds)
          for (const verb of ['list', 'watch']) if (!(await client.can({ kind, verb, namespace, signal }))) return false
        return true
      } catch (error) {
        await sleep(clock, retryDelayMs(error, failures, pollIntervalMs, Math.random()), signal).catch(() => {})
      }
    }
    return false
  }

  private watch(kind: Kind, namespace: string | undefined): Informer<KubeObject> {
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
    return informer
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
        if (namespace && isRefusal(error)) queueMicrotask(() => this.considered.get(namespace)?.forget())
        if (!synced || this.seenWhole.has(informer)) continue
        this.seenWhole.add(informer)
        this.listener([EVERY_ACCOUNT], namespace)
      }
    }
  }
}
