import { ConfigError } from '../../core/errors.js'
import { type ObjectKey, splitApiVersion } from '../../core/object.js'
import { type Routes, jsonReply } from '../../support/http-server.js'
import type { Cluster } from '../cluster/cluster.js'
import type { Inspection } from '../observe/types.js'
import type { KindController } from '../reconcile/controller.js'
import type { ControllerGroup } from './controller-group.js'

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

/** Of several controllers of one kind, the first that does not skip the object. */
export function inspectAmong(
  controllers: readonly KindController[],
  what: string,
  key: ObjectKey,
  name: string | undefined,
): Inspection {
  const all = controllers
    .filter(({ runner }) => runner.name === (name ?? runner.name))
    .map((controller) => controller.inspect(key))
  const chosen = all.find(({ state }) => state !== 'skipped') ?? all[0]
  if (!chosen) throw new ConfigError(`no controller ${name ? `named "${name}" ` : ''}reconciles ${what}`)
  return chosen
}

export function debugRoutes({ controllers, runners, held }: ControllerGroup, cluster: Cluster): Routes {
  return {
    '/': () =>
      jsonReply({
        shards: [...held],
        controllers: runners.map((runner) => ({
          name: runner.name,
          kind: controllers.find((controller) => controller.runner === runner)?.informer.kind,
          keys: runner.items.size,
        })),
      }),
    '/inspect': ({ query }) => {
      const { kind = '', task, namespace, name, controller } = Object.fromEntries(query)
      if (!name || !(kind || task)) return jsonReply({ error: 'give a name, and a kind or a task' }, 400)
      const ofKind = controllers.filter((each) => namesOf(each, cluster).includes(kind.toLowerCase()))
      const runner = runners.find((each) => each.name === task)
      try {
        return jsonReply(runner?.inspect(name) ?? inspectAmong(ofKind, task ?? kind, { namespace, name }, controller))
      } catch (error) {
        if (!(error instanceof ConfigError)) throw error
        return jsonReply({ error: error.message }, 404)
      }
    },
  }
}
