import type { AccountKey } from '../../index.js'
import type { Container, EnvVar, PodSpec } from '../../kinds/index.js'
import type { ReviewedPod } from './pod-shape.js'

export type Annotations = Readonly<Record<string, string>> | undefined
export type Volume = NonNullable<PodSpec['volumes']>[number]

/** A volume, and where each chosen container gets it. */
export interface Files {
  /** What it holds, for a warning. */
  readonly contents: 'token' | 'credentials'
  /** Under its usual name. */
  readonly volume: Volume
  readonly mountPath: string
  readonly isWritable?: boolean
}

/** What a pod needs for one cloud's identity. A provider says nothing of patches. */
export interface Additions {
  /** The label of the metric that counts such pods. */
  readonly method: string
  readonly files: readonly Files[]
  readonly serves: (container: Container) => boolean
  /** Those to set in this container, in place of any that it has by the same name. */
  readonly variables: (container: Container, warnings: string[]) => readonly EnvVar[]
  /** A first init container. It gets the files, and the first of its variables marks it as ours. */
  readonly setUp?: Container | undefined
  readonly labels?: Readonly<Record<string, string>> | undefined
  readonly annotations?: Readonly<Record<string, string>> | undefined
}

/** Why a pod's identity cannot be known. */
export interface Problem {
  readonly problem: string
  /** The pod asks for something that is never given, so it is refused even where an unresolved pod is admitted. */
  readonly isFinal?: boolean
}

/** The account of a pod, with what the providers have read from it. */
export interface Subject<Facts> {
  readonly key: AccountKey
  /** Absent if it does not exist. */
  readonly account: { readonly value: Facts | undefined } | undefined
}

/** One cloud. Its functions are pure. */
export interface Provider<Facts, Known extends Subject<Facts> = Subject<Facts>> {
  /** As in "the pod's Azure identity". */
  readonly title: string
  /** What to keep in memory of an account, under names that no other provider uses. `undefined` for most accounts. */
  readAccount(annotations: Annotations): Facts | undefined
  /** If no provider is concerned, the account is not read. */
  concerns(pod: ReviewedPod): boolean
  /** `undefined` if the account has no identity in this cloud. */
  additions(pod: ReviewedPod, known: Known, warnings: string[]): Additions | Problem | undefined
}

export function missingAccount({ namespace, name }: AccountKey): Problem {
  return { problem: `the service account ${namespace}/${name} does not exist` }
}

/** Those that the container does not set itself. */
export function absentFrom({ env }: Container, variables: readonly EnvVar[]): EnvVar[] {
  return variables.filter(({ name }) => !env?.some((own) => own.name === name))
}
