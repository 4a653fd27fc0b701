import type { ScopedCache } from '../../../cache/index.js'
import type { Kind, KubeObject, ObjectKey } from '../../../core/object.js'
import type { Account } from '../../../identity/index.js'
import type { Dependency, UpdateFilter } from '../../../tracking/dependencies.js'
import type { Run } from '../../reconcile/run.js'
import type { Write } from '../../writes/own-writes.js'
import type { Cluster } from '../cluster.js'
import { type ActorScope, type Author, type Call, remoteServers } from '../scope.js'

/**
 * A run's scope in another cluster. It has no `object`, and marks its holds and writes with the server, so that an
 * object there is never taken for its namesake here.
 */
export class RemoteScope implements ActorScope {
  readonly signal: AbortSignal
  readonly author: Author
  readonly sources: unknown[]
  readonly server: string

  constructor(
    private readonly run: Run,
    readonly cluster: Cluster,
  ) {
    this.signal = run.signal
    this.author = run.author
    this.sources = run.sources
    this.server = cluster.client.server
  }

  get lifetime(): AbortSignal {
    return this.run.lifetime
  }

  get remoteUids(): Map<string, Cluster> {
    return (this.run.remoteUids ??= new Map())
  }

  assertActive(): void {
    this.run.assertActive()
  }

  hold(dependency: Dependency, rerunIf?: UpdateFilter, applied?: boolean): void {
    remoteServers.set(dependency, this.server)
    this.run.hold(dependency, rerunIf, applied)
  }

  catchUp(cache: ScopedCache, kind: Kind<KubeObject>, signal: AbortSignal): Promise<void> | undefined {
    return this.run.catchUp(cache, kind, signal, this.server)
  }

  calling(call: Call): void {
    this.run.calling(call)
  }

  sent(request: Promise<unknown>): void {
    this.run.sent(request)
  }

  wrote(write: Write): void {
    this.run.wrote({ ...write, server: this.server })
  }

  refused(error: Error, account: Account | undefined, watched: boolean): void {
    this.run.refused(error, account, watched)
  }

  wasDeleted(kind: Kind<KubeObject>, key: ObjectKey): boolean {
    return this.run.wasDeleted(kind, key, this.server)
  }
}
