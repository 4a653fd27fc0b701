import type { Clock } from '../../core/clock.js'
import { ConfigError, toError } from '../../core/errors.js'
import { endsWithin } from './controller-group.js'

export type Probe = 'healthz' | 'readyz'

interface Check {
  readonly probe: Probe
  readonly name: string
  readonly run: () => unknown
  /** Shared by the probes that come meanwhile, so that calls to something that hangs do not pile up. */
  pending?: Promise<string[]> | undefined
}

const CHECK_MS = 5000

/** A program's own conditions for being alive and ready. */
export class Checks {
  private readonly checks: Check[] = []

  constructor(private readonly clock: Clock) {}

  add(name: string, run: () => unknown, probe: Probe): void {
    if (probe !== 'healthz' && probe !== 'readyz')
      throw new ConfigError(`the probe of the check "${name}" must be healthz or readyz`)
    if (this.checks.some((check) => check.probe === probe && check.name === name))
      throw new ConfigError(`two checks of ${probe} are named "${name}"`)
    this.checks.push({ probe, name, run })
  }

  /** One line for each check that fails. */
  async failures(probe: Probe): Promise<string[]> {
    const results = this.checks.map(async (check) => {
      if (check.probe !== probe) return []
      const pending = (check.pending ??= attempt(check).finally(() => (check.pending = undefined)))
      return (await endsWithin(pending, CHECK_MS, this.clock))
        ? pending
        : [`${check.name}: no answer within ${CHECK_MS} ms`]
    })
    return (await Promise.all(results)).flat()
  }
}

async function attempt({ name, run }: Check): Promise<string[]> {
  try {
    return (await run()) === false ? [`${name}: failed`] : []
  } catch (error) {
    return [`${name}: ${toError(error).message}`]
  }
}
