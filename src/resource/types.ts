import type { Condition, DeepReadonly, Kind, KubeObject, ObjectMeta } from '../core/object.js'
import type { WebhookClientConfig } from '../kinds/index.js'
import type { Crd } from '../support/crd.js'
import type { ZodSchema } from './zod-shape.js'

export type Scope = 'Namespaced' | 'Cluster'

export interface PrinterColumn {
  readonly name: string
  /** Such as `.status.keys`. */
  readonly jsonPath: string
  /** Default: the type of the field, or `string` for a path with a filter. `date` shows a past time as an age. */
  readonly type?: 'string' | 'integer' | 'number' | 'boolean' | 'date' | undefined
  readonly description?: string | undefined
  /** Above 0, the column shows only with `kubectl get -o wide`. Default 0. */
  readonly priority?: number | undefined
}

/** What each version of a kind states for itself. */
export interface VersionOptions {
  /** Columns of `kubectl get`, between the name and the age. Default: none. */
  readonly printerColumns?: readonly PrinterColumn[] | undefined
  /** Paths, such as `.spec.color`, that field selectors may name. Default: none. */
  readonly selectableFields?: readonly string[] | undefined
  /** CEL rules on the whole object, which can read `self.metadata.name`. Only the server checks them. Default: none. */
  readonly validations?: readonly { readonly rule: string; readonly message?: string }[] | undefined
  /** Turns on the scale subresource, for `kubectl scale` and autoscalers. Default: none. */
  readonly scale?:
    | {
        /** The path of the wanted number, such as `.spec.replicas`. */
        readonly replicas: string
        /** The path of the actual number, such as `.status.replicas`. */
        readonly statusReplicas: string
        /** The path of the pods' label selector as text, which an autoscaler needs. */
        readonly selector?: string | undefined
      }
    | undefined
}

export interface OlderVersionOptions extends VersionOptions {
  /** Warns its clients, with these words or the server's own. Default false. */
  readonly deprecated?: boolean | string | undefined
  /** With false, clients cannot use it, but objects that are stored in it can still be read. Default true. */
  readonly served?: boolean | undefined
}

/** A version without a status schema of its own has the stored version's. */
type StatusIn<Statuses, Name, Stored extends AnyObject> = Name extends keyof Statuses
  ? unknown extends Statuses[Name]
    ? Stored['status']
    : DeepReadonly<Statuses[Name]> | undefined
  : Stored['status']

type AnyObject = KubeObject & { readonly status?: unknown }

/** Two mapped types, because TypeScript infers only one type for each key from each. */
type OlderVersions<Specs, Statuses, Stored extends AnyObject, SpecInput> = {
  readonly [Name in keyof Specs]: OlderVersionOptions & {
    readonly spec: ZodSchema<Specs[Name]>
    /** Gives the stored version's spec and, where the two differ, its status. It must be a pure function. */
    readonly up: NoInfer<
      (
        old: Pick<Stored, keyof KubeObject> & {
          readonly spec: DeepReadonly<Specs[Name]>
          readonly status?: StatusIn<Statuses, Name, Stored>
        },
      ) => { readonly spec: DeepReadonly<SpecInput>; readonly status?: Stored['status'] }
    >
    /** The reverse of `up`. Whatever it leaves out is kept in annotations, and comes back by itself. */
    readonly down: NoInfer<
      (object: Stored) => {
        readonly spec: DeepReadonly<Specs[Name]>
        readonly status?: StatusIn<Statuses, Name, Stored>
      }
    >
  }
} & {
  readonly [Name in keyof Statuses]: {
    /** Default: the stored version's. */
    readonly status?: ZodSchema<Statuses[Name]> | undefined
  }
}

export interface ResourceOptions<
  Spec = unknown,
  Status = unknown,
  S extends Scope = Scope,
  C extends boolean = boolean,
  SpecInput = unknown,
  Specs = Record<string, unknown>,
  Statuses = Record<string, unknown>,
> extends VersionOptions {
  /** A domain of yours, such as `example.com`. */
  readonly group: string
  /** The version that is stored and reconciled. */
  readonly version: string
  readonly kind: string
  readonly spec: ZodSchema<Spec, SpecInput>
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
  /** Of the CRD itself. Default: none. */
  readonly annotations?: Readonly<Record<string, string>> | undefined
  /** Of the CRD itself. Default: none. */
  readonly labels?: Readonly<Record<string, string>> | undefined
  /** Shown by `kubectl explain`. Default: none. */
  readonly description?: string | undefined
  /** Earlier versions by name, which `server.convert` converts to and from this one. Default: none. */
  readonly olderVersions?: OlderVersions<Specs, Statuses, ResourceObject<Spec, Status, S, C>, SpecInput> | undefined
  /** Where the CRD says that `server.convert` is. Default: nowhere, until a `conversion` registration fills it in. */
  readonly conversionWebhook?: WebhookClientConfig | undefined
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
