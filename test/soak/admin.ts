import { setTimeout as sleep } from 'node:timers/promises'
import {
  ApiError,
  type Client,
  ConnectionError,
  type Draft,
  type Kind,
  type KubeObject,
  type ObjectKey,
  type Query,
  type UntypedObject,
} from 'kube-deputy'
import type { TestCluster } from 'kube-deputy/testing'

const GIVE_UP_MS = 180_000

function isPassing(error: unknown): boolean {
  if (error instanceof ApiError) return [409, 429].includes(error.code) || error.code >= 500
  return error instanceof ConnectionError
}

/**
 * The administrator, who bypasses the proxies. Every write can be repeated safely, and is until the server has
 * acknowledged it. That is what lets the models say exactly what the server holds, across its restarts too.
 */
export class Admin {
  private up: Promise<unknown> = Promise.resolve()

  constructor(private readonly cluster: TestCluster) {}

  restartApiServer({ compact }: { readonly compact: boolean }): Promise<unknown> {
    return (this.up = this.up.then(() => (compact ? this.cluster.compact() : this.cluster.restartApiServer())))
  }

  /** Resolves to the function that restores the backup. Both restart the servers. */
  async backUp(): Promise<() => Promise<unknown>> {
    const backingUp = this.up.then(() => this.cluster.backUp())
    this.up = backingUp
    const restore = await backingUp
    return () => (this.up = this.up.then(restore))
  }

  /** One try, at a time when the server is up. */
  async once<T>(work: (client: Client) => Promise<T>): Promise<T> {
    await this.up
    return work(this.cluster.client)
  }

  async insist<T>(work: (client: Client) => Promise<T>): Promise<T> {
    const deadline = performance.now() + GIVE_UP_MS
    for (;;) {
      try {
        return await this.once(work)
      } catch (error) {
        if (!isPassing(error) || performance.now() > deadline) throw error
        await sleep(200)
      }
    }
  }

  put<T extends KubeObject = UntypedObject>(kind: Kind<T>, object: Draft<NoInfer<T>>): Promise<T> {
    return this.insist((client) => client.apply(kind, object, { fieldManager: 'soak', force: true }))
  }

  /** Does nothing if the object is not there. */
  async patch(kind: Kind<KubeObject>, key: ObjectKey, patch: object, subresource?: 'status'): Promise<void> {
    try {
      await this.insist((client) => client.patch(kind, key, patch, { subresource, fieldManager: 'soak-edit' }))
    } catch (error) {
      if (!(error instanceof ApiError && error.code === 404)) throw error
    }
  }

  async remove(kind: Kind<KubeObject>, key: ObjectKey): Promise<void> {
    await this.insist((client) => client.delete(kind, key))
  }

  list<T extends KubeObject>(kind: Kind<T>, query?: Query): Promise<T[]> {
    return this.insist((client) => client.list(kind, query))
  }
}
