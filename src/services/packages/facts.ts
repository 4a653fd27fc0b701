import { isDeepStrictEqual } from 'node:util'
import type { Lookup } from './references.js'
import type { StepContext } from './settings.js'

/** What templates may ask about the cluster that is deployed to. */
export interface ClusterFacts {
  version(): Promise<string>
  groupVersions(): Promise<readonly string[]>
}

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

function clusterStillSays(question: keyof ClusterFacts, answer: unknown): Check {
  return stillGives<unknown>(({ cluster }) => cluster[question](), answer)
}

/** Asks the cluster, and notes that the render is good only while the answer stays the same. */
export async function askCluster<Question extends keyof ClusterFacts>(
  input: { readonly cluster: ClusterFacts; readonly checks: Check[] },
  question: Question,
): Promise<Awaited<ReturnType<ClusterFacts[Question]>>> {
  const answer = await input.cluster[question]()
  input.checks.push(clusterStillSays(question, answer))
  return answer as Awaited<ReturnType<ClusterFacts[Question]>>
}
