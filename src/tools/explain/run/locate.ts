import type { Client } from '../../../client/index.js'
import { DEBUG_ANNOTATION, type DebugNote, type Inspection, holdersOf } from '../../../controller/index.js'
import { ConfigError, DeputyError, hasCode, isRefusal } from '../../../core/errors.js'
import { keyText } from '../../../core/object.js'
import { Lease } from '../../../kinds/index.js'

type Ask = (url: string) => Promise<Inspection>

function noteOf({ metadata }: Lease): DebugNote | undefined {
  try {
    const note = JSON.parse(metadata.annotations?.[DEBUG_ANNOTATION] ?? '') as DebugNote
    return Number.isInteger(note.port) && Array.isArray(note.kinds) ? note : undefined
  } catch {
    return undefined
  }
}

async function candidates(client: Client, given: string | undefined): Promise<Lease[]> {
  if (given === undefined) {
    return client.list(Lease).catch((error: unknown) => {
      if (!isRefusal(error)) throw error
      throw new ConfigError("you may not list every Lease, so name the manager's with --lease NAMESPACE/NAME")
    })
  }
  const [, namespace, name] = /^([^/]+)\/([^/]+)$/.exec(given) ?? []
  if (!name) throw new ConfigError('--lease must be NAMESPACE/NAME')
  const lease = await client.get(Lease, { namespace, name })
  if (!lease) throw new ConfigError(`there is no Lease ${given}`)
  return [lease]
}

/** An identity begins with the host's name, which is the pod's. */
const podOf = (identity: string): string => identity.split('_', 1)[0] ?? ''

/** Finds the manager by the note on its Lease, and asks the replica that runs the object, through a port-forward. */
export async function askOwner(
  client: Client,
  kind: string,
  given: string | undefined,
  ask: Ask,
): Promise<Inspection & { pod: string }> {
  const leases = (await candidates(client, given)).filter((lease) => noteOf(lease)?.kinds.includes(kind.toLowerCase()))
  const [lease, other] = leases
  if (!lease) {
    throw new DeputyError(
      `no manager with a Lease and a debug port reconciles ${kind}: start it with --debug-bind-address or the debug option, or give --url`,
    )
  }
  if (other)
    throw new ConfigError(
      `several managers reconcile ${kind}: give --lease ${leases.map(({ metadata }) => keyText(metadata)).join(' or ')}`,
    )
  const askPod = async (identity: string): Promise<Inspection & { pod: string }> => {
    const pod = { namespace: lease.metadata.namespace, name: podOf(identity) }
    const port = noteOf(lease)?.port ?? 0
    const tunnel = await client.portForward(pod, port).catch((cause: unknown) => {
      if (!hasCode(cause, 404)) throw cause
      const problem = `the Lease ${keyText(lease.metadata)} leads to the pod ${keyText(pod)}, which does not exist`
      const advice = `if the manager runs on this machine, give --url http://127.0.0.1:${port}`
      throw new DeputyError(`${problem}; ${advice}`, { cause })
    })
    try {
      return { ...(await ask(`http://127.0.0.1:${tunnel.port}`)), pod: keyText(pod) }
    } finally {
      await tunnel[Symbol.asyncDispose]()
    }
  }
  const [holder] = holdersOf(lease)
  if (!holder) throw new DeputyError(`nobody holds the Lease ${keyText(lease.metadata)}`)
  const first = await askPod(holder)
  return first.replica && first.replica !== holder ? askPod(first.replica) : first
}
