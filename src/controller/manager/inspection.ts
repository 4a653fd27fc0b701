import { ConfigError } from '../../core/errors.js'
import { type ObjectKey, keyText, splitApiVersion } from '../../core/object.js'
import { type Routes, jsonReply } from '../../support/http-server.js'
import type { Cluster } from '../clusters/cluster.js'
import type { Inspection } from '../api/inspection.js'
import type { KindController } from '../controllers/kind-controller.js'
import { holdsOf } from '../observe/holds.js'
import type { Observer } from '../observe/observer.js'
import type { Runner } from '../runs/runner.js'
import type { ControllerGroup } from './controller-group.js'
import type { Shards } from './shards.js'

/** On a manager's Lease while it has a debug port: that port, and the names of the kinds that it reconciles. */
export const DEBUG_ANNOTATION = 'kube-deputy.dev/debug'

export interface DebugNote {
  readonly port: number
  readonly kinds: readonly string[]
}

/** The words for a controller's kind, as kubectl takes them: `database`, `databases` and `databases.example.com`. */
export function namesOf({ informer }: KindController, { client }: Cluster): string[] {
  const { group } = splitApiVersion(informer.apiVersion)
  const words = [informer.kind.toLowerCase(), client.knownResource(informer)?.plural ?? []].flat()
  return group ? [...words, ...words.map((word) => `${word}.${group}`)] : words
}

/** Says what a key is doing, what it holds and why it last ran. */
export class Inspector {
  constructor(
    private readonly cluster: Cluster,
    private readonly shards: Shards,
    private readonly observer: Observer,
  ) {}

  key<Input>(runner: Runner<Input>, text: string): Inspection {
    const key = runner.keys.get(text)
    const runs = this.observer.runsOf(runner.name, text, runner.runOf(key))
    return { controller: runner.name, ...runner.stateOf(key), holds: key ? holdsOf(key.holds) : [], runs }
  }

  /** Of several controllers of one kind, the first that does not skip the object. */
  among(controllers: readonly KindController[], what: string, key: ObjectKey, name: string | undefined): Inspection {
    const all = controllers
      .filter(({ runner }) => runner.name === (name ?? runner.name))
      .map((controller) => this.object(controller, key))
    const chosen = all.find(({ state }) => state !== 'skipped') ?? all[0]
    if (!chosen) throw new ConfigError(`no controller ${name ? `named "${name}" ` : ''}reconciles ${what}`)
    return chosen
  }

  private object(controller: KindController, given: ObjectKey): Inspection {
    const { shards, cluster } = this
    const key = cluster.client.knownResource(controller.informer)?.namespaced === false ? { name: given.name } : given
    const shard = controller.shardOf(key)
    const found = { ...this.key(controller.runner, keyText(key)), ...(shards.isSharded && { shard }) }
    if (found.state === 'running') return found
    if (!shards.holds(shard)) {
      const reason = shards.isSharded ? "it is in another replica's shard" : 'this replica is not the leader'
      return { ...found, state: 'skipped', reason, replica: shards.holderOf(shard) }
    }
    const reason = controller.whySkipped(key)
    return reason ? { ...found, state: 'skipped', reason } : found
  }
}

export function debugRoutes(
  { controllers, runners, held }: ControllerGroup,
  cluster: Cluster,
  inspector: Inspector,
): Routes {
  return {
    '/': () =>
      jsonReply({
        shards: [...held],
        controllers: runners.map((runner) => ({
          name: runner.name,
          kind: controllers.find((controller) => controller.runner === runner)?.informer.kind,
          keys: runner.keys.size,
        })),
      }),
    '/inspect': ({ query }) => {
      const { kind = '', task, namespace, name, controller } = Object.fromEntries(query)
      if (!name || !(kind || task)) return jsonReply({ error: 'give a name, and a kind or a task' }, 400)
      const ofKind = controllers.filter((each) => namesOf(each, cluster).includes(kind.toLowerCase()))
      const runner = runners.find((each) => each.name === task)
      try {
        return jsonReply(
          runner ? inspector.key(runner, name) : inspector.among(ofKind, task ?? kind, { namespace, name }, controller),
        )
      } catch (error) {
        if (!(error instanceof ConfigError)) throw error
        return jsonReply({ error: error.message }, 404)
      }
    },
  }
}
