import type { Condition, DeepReadonly, Kind, KubeObject, ObjectMeta } from '../core/object.js'
import type { Crd } from '../support/crd.js'
import type { ZodSchema } from './zod-shape.js'

export type Scope = 'Namespaced' | 'Cluster'

export interface PrinterColumn {
  readonly name: string
  /** Such as `.status.keys`. */
  readonly jsonPath: string
  /** Default: the type of the field, or `string` for a path with a filter. */
  readonly type?: 'string' | 'integer' | 'number' | 'boolean' | 'date' | undefined
  readonly description?: string | undefined
  /** Above 0, the column shows only with `kubectl get -o wide`. Default 0. */
  readonly priority?: number | undefined
}

export interface ResourceOptions<
  Spec = unknown,
  Status = unknown,
  S extends Scope = Scope,
  C extends boolean = boolean,
> {
  /** A domain of yours, such as `example.com`. */
  readonly group: string
  readonly version: string
  readonly kind: string
  readonly spec: ZodSchema<Spec>
  /** Turns on the status subresource. Default: the kind has no status. */
  readonly status?: ZodSchema<Status> | undefined
  /** Adds the standard `status.conditions`, a list keyed by `type`. Default false. */
  readonly conditions?: C | undefined
  /** Default `Namespaced`. */
  readonly scope?: S | undefined
  /** Default: the kind in lower case with a regular English ending. It cannot change once objects exist. */
  readonly plural?: string | undefined
  /** Other names that kubectl accepts. Default: none. */
  readonly shortNames?: readonly string[] | undefined
  /** Groups of kinds that kubectl lists together, such as `all`. Default: none. */
  readonly categories?: readonly string[] | undefined
  /** Shown by `kubectl explain`. Default: none. */
  readonly description?: string | undefined
  /** Columns of `kubectl get`, between the name and the age. Default: none. */
  readonly printerColumns?: readonly PrinterColumn[] | undefined
  /** Paths, such as `.spec.color`, that field selectors may name. Default: none. */
  readonly selectableFields?: readonly string[] | undefined
  /** CEL rules on the whole object, which can read `self.metadata.name`. Only the server checks them. Default: none. */
  readonly validations?: readonly { readonly rule: string; readonly message?: string }[] | undefined
}

type WithConditions<Status, C> = C extends true ? Status & { readonly conditions?: readonly Condition[] } : Status

export interface ResourceObject<
  Spec,
  Status,
  S extends Scope = 'Namespaced',
  C extends boolean = false,
> extends KubeObject {
  readonly metadata: S extends 'Namespaced' ? ObjectMeta & { readonly namespace: string } : ObjectMeta
  readonly spec: DeepReadonly<Spec>
  readonly status?: DeepReadonly<WithConditions<Status, C>>
}

/** A kind with its schema. `ReturnType<typeof Mirror.parse>` is the type of its objects. */
export interface Resource<T extends KubeObject> extends Kind<T> {
  readonly parse: (object: KubeObject) => T
  /** Its CustomResourceDefinition, ready to apply or to print. */
  readonly crd: Crd
}
