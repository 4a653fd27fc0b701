import { jsonEqual, type KubeObject } from '../../../index.js'
import { refText } from '../deploy/objects.js'
import type { DeployOptions } from '../deploy/options.js'
import type { Removal } from '../deploy/removal.js'
import type { Rollout } from '../deploy/rollout-state.js'
import type { Target } from '../deploy/target.js'
import { clipped } from '../status.js'
import type { AppRun, AppView } from './run.js'

const EVENT_CHARACTERS = 1000

const rerunIf = (previous: KubeObject, current: KubeObject): boolean =>
  !jsonEqual(previous.metadata.annotations, current.metadata.annotations)

export function deployerReads({ ctx }: AppView): Pick<Rollout, 'readDeployer' | 'followDeployer'> {
  return {
    readDeployer: (kind, key) => ctx.get(kind, key, { live: true }),
    followDeployer: (kind, key) => ctx.get(kind, key, { rerunIf }),
  }
}

/** Says what pruning or deleting has done. */
export function reportRemovals({ ctx }: AppRun): Removal['onChange'] {
  return (change, ref, doubt) => {
    if (!doubt) return ctx.log.debug({ change, target: refText(ref) }, 'changed an object')
    ctx.log.info({ target: refText(ref) }, 'kept an object; an Event says why')
    const message = clipped(`${refText(ref)} is kept, because ${doubt}`, EVENT_CHARACTERS)
    ctx.event({ type: 'Warning', reason: 'Kept', message })
  }
}

/** The target, passing over aggregated APIs that are down if the options say so. */
export function tolerating<T extends Target>(target: T, options: DeployOptions, warn: (line: string) => void): T {
  const onFailingApi = (apiVersion: string): void =>
    warn(`the API ${apiVersion} is unavailable, so its objects are neither pruned nor deleted`)
  return options.ignoreFailingApis ? { ...target, onFailingApi } : target
}

export function warnOfFailingApi({ ctx }: AppRun): (line: string) => void {
  const said = new Set<string>()
  return (message) => {
    if (!said.has(message)) ctx.event({ type: 'Warning', reason: 'Kept', message })
    said.add(message)
  }
}
