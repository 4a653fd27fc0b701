import type { Scenario } from './harness/types.js'
import { admissions } from './webhook/admissions.js'
import { memory } from './webhook/memory.js'

export const scenario: Scenario = async (bench) => [...(await admissions(bench)), ...(await memory(bench))]
