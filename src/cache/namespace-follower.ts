import type { Kind } from '../core/object.js'
import type { LabelSelector } from '../core/selectors.js'
import type { SharedInformer } from './informer/informer.js'
import { STARTED, STARTING, type StartState } from './informer/start-state.js'
import type { NamespaceSet } from './namespace-set.js'
import type { InformerOptions } from './types.js'

const NAMESPACE: Kind = { apiVersion: 'v1', kind: 'Namespace' }

/** Keeps a set of namespaces equal to those that a label selector finds, and says whether they are known yet. */
export class NamespaceFollower {
  readonly informer: SharedInformer | undefined
  private listed: boolean

  constructor(
    selector: LabelSelector | undefined,
    private readonly namespaces: NamespaceSet,
    declare: (kind: Kind, options: InformerOptions<never, object>) => SharedInformer,
  ) {
    this.listed = selector === undefined
    if (this.listed) return
    this.informer = declare(NAMESPACE, { labels: selector, fields: '', metadataOnly: true, transform: () => ({}) })
    this.informer.on(({ type, object }) => namespaces.select(object.metadata.name, type !== 'delete'))
  }

  startState(): StartState {
    if (this.listed) return STARTED
    const error = this.informer?.status()[0]?.error
    return error ? { type: 'failed', error } : STARTING
  }

  /** Resolves once the namespaces are known, or throws why they are not. */
  async started(signal: AbortSignal | undefined): Promise<void> {
    if (!this.listed) await this.informer?.settled(signal)
    const state = this.startState()
    if (state.type === 'failed') throw state.error
  }

  /** Its informer synced or failed. `wake` tells the informers that wait for the namespaces. */
  statusChanged(wake: () => void): void {
    if (this.listed) return
    this.listed = this.informer?.status().every(({ synced }) => synced) ?? false
    wake()
    if (this.listed) this.namespaces.changed.publish()
  }
}
