import type { ControllerOptions, EventInput, Requeue } from '../../controller/index.js'
import type { Logger } from '../../core/logger.js'
import type { AccountKey, Draft, KubeObject, UntypedObject } from '../../core/object.js'

/** Spread its kind into it, as in `{ ...ConfigMap, metadata, data }`. What its metadata lacks is made up. */
export interface GivenObject {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: Draft<KubeObject>['metadata'] & { readonly name: string }
}

/** One read or write that the run is about to make. */
export interface RunRequest {
  /** `get`, `list`, a write's verb, or what `can` asks about. */
  readonly verb: string
  readonly kind: string
  readonly namespace?: string | undefined
  readonly name?: string | undefined
  readonly subresource?: string | undefined
  /** Absent for the manager itself. */
  readonly account?: AccountKey | undefined
}

type Refusal = Partial<RunRequest> | ((request: RunRequest) => boolean | Error | undefined)

type WithFields = GivenObject | (GivenObject & Readonly<Record<string, unknown>>)

export interface RunOnceOptions<T extends KubeObject> extends Pick<
  ControllerOptions<T>,
  'name' | 'reportErrors' | 'finalizer' | 'paused'
> {
  /** What to reconcile. It is checked against the kind's schema, and gets its defaults. */
  readonly object: Draft<T>
  /** All else that exists. Default: nothing. */
  readonly given?: readonly WithFields[] | undefined
  /** What exists in each cluster that `ctx.cluster` reaches. Default: nothing. */
  readonly givenRemotely?: readonly WithFields[] | undefined
  /** What `ctx.now()` gives. Default: the real time. */
  readonly now?: Date | number | undefined
  /** The requests that get a 403: those with these fields, or for which this is true. It may also give an error to throw. */
  readonly refuse?: Refusal | readonly Refusal[] | undefined
  /** Default: nothing is logged. */
  readonly logger?: Logger | undefined
}

export interface RecordedWrite {
  readonly verb: 'create' | 'update' | 'apply' | 'patch' | 'delete'
  /** What was sent, with its kind and owner. For a patch it is the result, and for a delete what was deleted. */
  readonly object: UntypedObject
  /** Absent for the manager itself. */
  readonly account: AccountKey | undefined
  readonly subresource?: string
  /** What a patch sent. */
  readonly patch?: object
  /** Which other cluster it is in, as in `the Secret fleet/east`. */
  readonly cluster?: string
}

export interface RecordedEvent extends Required<EventInput> {
  /** What it is about, unless that is the reconciled object. */
  readonly object?: KubeObject
}

export interface RunOnceResult<T extends KubeObject> {
  /** In order, without those that were refused, dry runs, and the object's own status. */
  readonly writes: RecordedWrite[]
  /** The object's status after the run. */
  readonly status: ('status' extends keyof T ? T['status' & keyof T] : never) | undefined
  readonly events: RecordedEvent[]
  /** What the run returned. */
  readonly result: Requeue | undefined
  /** What it threw. */
  readonly error: Error | undefined
  /** Its calls of `ctx.keep`, if there were any. No task is run. */
  readonly kept?: { readonly task: string; readonly key: string; readonly input: unknown }[]
}
