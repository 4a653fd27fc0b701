import { type Clock, timestamp, toError } from '../../../index.js'
import { PackageError } from '../errors.js'
import { ProgramError } from '../sandbox.js'
import type { StepStatus } from '../schemas.js'
import { clipped, summaryOf } from '../status.js'

/** The blocks of the status that a reconcile has produced so far. */
export type Steps = Partial<Record<'fetch' | 'template' | 'deploy' | 'inspect', StepStatus | undefined>>

function exitCodeOf(error: unknown): number {
  if (error instanceof ProgramError) return error.exitCode
  return error instanceof PackageError ? exitCodeOf(error.cause) : 1
}

export function failedStep(error: unknown): StepStatus {
  return {
    exitCode: exitCodeOf(error),
    error: summaryOf(toError(error).message),
    stderr: clipped(toError(error).message),
  }
}

/** Runs `work`, and puts how it went in one block of `steps`. */
export async function recordStep<T>(
  { steps, clock }: { readonly steps: Steps; readonly clock: Clock },
  name: keyof Steps,
  work: () => T | Promise<T>,
  describe: (result: T) => StepStatus = () => ({}),
): Promise<T> {
  const startedAt = timestamp(clock.now())
  try {
    const result = await work()
    steps[name] = { exitCode: 0, ...describe(result), startedAt, updatedAt: timestamp(clock.now()) }
    return result
  } catch (error) {
    steps[name] = { ...failedStep(error), startedAt, updatedAt: timestamp(clock.now()) }
    throw error
  }
}
