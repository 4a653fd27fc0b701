import { isDeepStrictEqual } from 'node:util'
import type { KubeObject } from '../../index.js'
import type { Lookup } from './references.js'
import type { StepContext } from './settings.js'

/** One object, or without a name all those of a kind. */
export interface Query {
  readonly apiVersion: string
  readonly kind: string
  readonly namespace?: string | undefined
  readonly name?: string | undefined
}

/** As discovery lists it: `name` is the plural. */
export interface ServedKind {
  readonly name: string
  readonly kind: string
  readonly namespaced: boolean
}

/** The objects that the App's identity can read. An answer is empty only if the server has said so. */
export interface ClusterObjects {
  kindsIn(apiVersion: string): Promise<readonly ServedKind[]>
  find(query: Query, visit: (object: KubeObject) => void): Promise<void>
  /** Whether the App deployed it. */
  isOwn(object: KubeObject): boolean
}

/** What templates may ask about the cluster that is deployed to. */
export interface ClusterFacts {
  version(): Promise<string>
  groupVersions(): Promise<readonly string[]>
  /** Default: a chart's lookups find nothing. */
  readonly objects?: ClusterObjects | undefined
}

type Fact = Exclude<keyof ClusterFacts, 'objects'>

/** What one sync can consult, beside its files. */
export interface World {
  readonly lookup: Lookup
  readonly cluster: ClusterFacts
  readonly context: StepContext
}

/**
 * Tells a later sync whether something that a render relied on is still so. It is kept with the render, so make it in
 * a function that has no files in scope.
 */
export type Check = (world: World) => Promise<boolean>

export function stillGives<T>(ask: (world: World) => Promise<T>, answer: T): Check {
  return async (world) => isDeepStrictEqual(await ask(world), answer)
}

function clusterStillSays(question: Fact, answer: unknown): Check {
  return stillGives<unknown>(({ cluster }) => cluster[question](), answer)
}

/** Asks the cluster, and notes that the render is good only while the answer stays the same. */
export async function askCluster<Question extends Fact>(
  input: { readonly cluster: ClusterFacts; readonly checks: Check[] },
  question: Question,
): Promise<Awaited<ReturnType<ClusterFacts[Question]>>> {
  const answer = await input.cluster[question]()
  input.checks.push(clusterStillSays(question, answer))
  return answer as Awaited<ReturnType<ClusterFacts[Question]>>
}
