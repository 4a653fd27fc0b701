import { isSecret } from '../../core/secret-data.js'
import type { Query } from '../../client/index.js'
import { isRefusal } from '../../core/errors.js'
import { keyText, type Kind, type KubeObject, type ObjectKey } from '../../core/object.js'
import type { Source } from '../../services/policies/index.js'

export interface Recorder {
  readonly source: Source
  /** Each distinct query, with what came of it. */
  readonly reads: Map<string, string>
  readonly sawSecret: () => boolean
}

function describeList({ namespace, labels, fields }: Query): string {
  const selectors = [labels, fields].flatMap((selector) =>
    typeof selector === 'object' ? Object.entries(selector).map((pair) => pair.join('=')) : (selector ?? []),
  )
  return `list${namespace ? ` in ${namespace}` : ''}${selectors.length > 0 ? ` with ${selectors.join()}` : ''}`
}

/** Notes what is read through it, and passes each Secret through `onSecret`. */
export function record(
  source: Source,
  onSecret: <T extends KubeObject>(secret: T) => T = (secret) => secret,
): Recorder {
  const reads = new Map<string, string>()
  let sawSecret = false

  async function note<T>(
    kind: Kind<KubeObject>,
    what: string,
    read: Promise<T>,
    outcome: (result: T) => string,
  ): Promise<T> {
    const query = `${kind.kind} ${what} (${kind.apiVersion})`
    try {
      const result = await read
      reads.set(query, outcome(result))
      return result
    } catch (error) {
      reads.set(query, isRefusal(error) ? 'refused' : 'failed')
      throw error
    }
  }

  function pass<T extends KubeObject>(kind: Kind<T>, object: T): T {
    if (!isSecret(kind)) return object
    sawSecret = true
    return onSecret(object)
  }

  return {
    reads,
    sawSecret: () => sawSecret,
    source: {
      resource: (kind) => source.resource(kind),
      request: source.request?.bind(source),
      async get<T extends KubeObject>(kind: Kind<T>, key: ObjectKey) {
        const object = await note(kind, keyText(key), source.get(kind, key), (found) => (found ? 'found' : 'not found'))
        return object && pass(kind, object)
      },
      async list<T extends KubeObject>(kind: Kind<T>, query: Query = {}) {
        const objects = await note(
          kind,
          describeList(query),
          source.list(kind, query),
          ({ length }) => `${length} found`,
        )
        return objects.map((object) => pass(kind, object))
      },
    },
  }
}
