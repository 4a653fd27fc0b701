import { compareCaches } from './cache/compare.js'
import type { Scenario } from './harness/types.js'

/** Each pod is a workload of its own, so sharing helps least. */
export const scenario: Scenario = (bench) => compareCaches(bench, 1)
