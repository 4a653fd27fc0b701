import { connect } from '../../../client/index.js'
import type { Inspection } from '../../../controller/index.js'
import { ConfigError, ConnectionError, DeputyError, toError } from '../../../core/errors.js'
import type { RunAnswer } from './format.js'
import { askOwner } from './locate.js'

export interface RunQuestion {
  /** `KIND/NAME`, or `task/TASK/KEY`. */
  readonly target: string
  readonly namespace?: string | undefined
  readonly controller?: string | undefined
  /** The debug port. Default: the replica is found through its Lease. */
  readonly url?: string | undefined
  readonly lease?: string | undefined
  readonly kubeconfig?: string | undefined
  readonly context?: string | undefined
}

const ANSWER_MS = 10_000

async function ask(base: string, query: Record<string, string | undefined>): Promise<Inspection> {
  const url = new URL('inspect', base.endsWith('/') ? base : `${base}/`)
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value)
  const response = await fetch(url, { signal: AbortSignal.timeout(ANSWER_MS), redirect: 'error' }).catch(
    (error: unknown) => {
      throw new ConnectionError(
        `cannot reach the debug port at ${url.origin}: ${toError(toError(error).cause ?? error).message}`,
      )
    },
  )
  const body = (await response.json().catch(() => ({}))) as Partial<Inspection> & { error?: string }
  if (response.ok && body.state && body.holds && body.runs) return body as Inspection
  throw new DeputyError(body.error ?? `${url.origin} is not a manager's debug port: it answered ${response.status}`)
}

/** Asks a running manager why it does or does not reconcile an object. */
export async function explainRun(question: RunQuestion): Promise<RunAnswer> {
  const { target, controller, url, lease, kubeconfig, context } = question
  const [, task, kind = 'task', name] = /^(?:task\/([^/]+)|([\w.-]+))\/(.+)$/.exec(target) ?? []
  if (!name) throw new ConfigError(`${JSON.stringify(target)} names no object; write KIND/NAME, such as database/main`)
  const query = { kind: task ? undefined : kind, task, name, controller }
  if (url) {
    if (!/^https?:\/\//.test(url) || !URL.canParse(url))
      throw new ConfigError('--url must be like http://127.0.0.1:6060')
    const { namespace = 'default' } = question
    return { kind, key: task ? { name } : { namespace, name }, ...(await ask(url, { ...query, namespace })) }
  }
  if (task)
    throw new ConfigError("a task's key runs where its keeper does: forward that replica's port, and give --url")
  const client = connect({ kubeconfig, context, fieldManager: 'deputy-explain' })
  try {
    const { namespace = client.namespace } = question
    const found = await askOwner(client, kind, lease, (base) => ask(base, { ...query, namespace }))
    return { kind, key: { namespace, name }, ...found }
  } finally {
    client.close()
  }
}
