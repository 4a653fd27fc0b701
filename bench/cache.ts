import { compareCaches } from './cache/compare.js'
import type { Scenario } from './harness/types.js'

/** 500 workloads of 20 pods. */
export const scenario: Scenario = (bench) => compareCaches(bench, 20)
