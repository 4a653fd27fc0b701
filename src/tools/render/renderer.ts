import { randomBytes } from 'node:crypto'
import { isRefusal } from '../../core/errors.js'
import type { AccountKey } from '../../core/object.js'
import { Secret } from '../../kinds/index.js'
import {
  type Compiler,
  IV_ANNOTATION,
  KEY_SECRET,
  ManagedCluster,
  type Policy,
  type RenderResult,
  type Root,
  type Source,
  type Target,
  decodeKey,
  renderReplica,
} from '../../services/policies/index.js'
import { decoyOf, mask, MASK, maskCause } from './mask.js'
import { record, type Recorder } from './recorder.js'

/** A cluster, or files in its place. */
export interface Backend {
  /** Reads as the user, who stands in for the service. */
  readonly own: Source
  as(account: AccountKey): Promise<Source>
  readonly offline: boolean
}

export interface Rendering extends RenderResult {
  /** Each distinct query, with what came of it. */
  readonly reads: readonly (readonly [query: string, outcome: string])[]
  readonly usesSecrets: boolean
}

/** Renders one replica with the service's own code, and can mask what in it depends on a Secret. */
export class Renderer {
  /** Set once a value has been encrypted with a throwaway key, though the cluster's was wanted. */
  lackedKey = false

  constructor(
    private readonly root: Root,
    private readonly target: Pick<Target, 'cluster' | 'override'>,
    private readonly backend: Backend,
    private readonly compile: Compiler,
    /** Whether to encrypt with the cluster's key. With `required`, a refusal to show it is an error. */
    private readonly realKey: 'never' | 'wanted' | 'required',
  ) {}

  render(existing: Policy | undefined): Promise<Rendering> {
    return this.run(existing?.metadata.annotations?.[IV_ANNOTATION], undefined)
  }

  /** A rendering without whatever comes out differently on decoys. */
  async masked(real: Rendering): Promise<Rendering> {
    if (!real.usesSecrets) return real
    const decoy = await this.run(real.replica.metadata.annotations[IV_ANNOTATION], decoyOf)
    const causeAt = (index: number): string | undefined => decoy.failures.find((other) => other.index === index)?.cause
    const harmless = new Set(decoy.reads.map(([query]) => query))
    return {
      ...real,
      replica: mask(real.replica, decoy.replica) as Rendering['replica'],
      failures: real.failures.map((failure) => ({
        ...failure,
        cause: maskCause(failure.cause, causeAt(failure.index)),
      })),
      reads: real.reads.map(([query, outcome]) => [harmless.has(query) ? query : MASK, outcome]),
    }
  }

  private async key(): Promise<Uint8Array> {
    if (this.realKey === 'never') return randomBytes(32)
    const secret = await this.backend.own
      .get(Secret, { namespace: this.target.cluster, name: KEY_SECRET })
      .catch((error: unknown) => {
        if (this.realKey === 'required' || !isRefusal(error)) throw error
        return undefined
      })
    const key = decodeKey(secret?.data?.key)
    this.lackedKey ||= !key
    return key ?? randomBytes(32)
  }

  private async run(iv: string | undefined, onSecret: typeof decoyOf | undefined): Promise<Rendering> {
    const { root, backend, compile } = this
    const { cluster, override } = this.target
    let recorder: Recorder | undefined
    let encrypts = false
    const result = await renderReplica(
      { root, cluster, override, iv },
      {
        compile,
        encryptionKey: async () => {
          encrypts = true
          // Another key makes every ciphertext differ, and so be masked.
          return onSecret ? randomBytes(32) : this.key()
        },
        identity: async (account) =>
          (recorder = record(account ? await backend.as(account) : backend.own, onSecret)).source,
        async clusterLabels(source) {
          const found = await source.get(ManagedCluster, { name: cluster })
          return found && (found.metadata.labels ?? {})
        },
      },
    )
    return { ...result, reads: [...(recorder?.reads ?? [])], usesSecrets: encrypts || recorder?.sawSecret() === true }
  }
}
