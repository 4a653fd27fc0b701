import { type Client, connect } from '../../client/index.js'
import { ConfigError } from '../../core/errors.js'
import { type AccountKey, usernameOf } from '../../core/object.js'
import { parseRights } from './access.js'
import { explainAccount } from './account.js'
import { explainPod } from './pod.js'
import type { Report } from './report.js'
import { refusalsIn, type Right } from './rights.js'
import type { WebhookChoice } from './service-settings.js'

export interface Question extends WebhookChoice {
  readonly what: 'pod' | 'account'
  /** NAME, NAMESPACE/NAME or an account's user name. */
  readonly name: string
  readonly namespace?: string | undefined
  readonly kubeconfig?: string | undefined
  readonly context?: string | undefined
  /** Rights to check, such as `list,watch:secrets`. */
  readonly can?: readonly string[] | undefined
  /** The namespace where `can` applies, or `*`. */
  readonly in?: string | undefined
  /** Messages that quote a refusal of the account. */
  readonly error?: readonly string[] | undefined
  /** The account that acts as this one. */
  readonly controller?: string | undefined
}

function parseKey(text: string, home: string): AccountKey {
  const match = /^(?:system:serviceaccount:)?(?:([a-z\d-]+)[:/])?([a-z\d][a-z\d.-]*)$/.exec(text)
  if (!match?.[2]) throw new ConfigError(`${JSON.stringify(text)} is not a name; write NAME or NAMESPACE/NAME`)
  return { namespace: match[1] ?? home, name: match[2] }
}

async function askedRights(client: Client, key: AccountKey, question: Question): Promise<Right[]> {
  const { can = [], error = [], in: where = key.namespace } = question
  if (question.in !== undefined && can.length === 0)
    throw new ConfigError('--in says where --can applies, so give both')
  const named = await Promise.all(can.map((text) => parseRights(client, text, where === '*' ? undefined : where)))
  const quoted = error.map((text) => refusalsIn(text, key))
  if (quoted.some((rights) => rights.length === 0)) {
    throw new ConfigError(
      `--error must quote the server's words: ... is forbidden: User "${usernameOf(key)}" cannot ...`,
    )
  }
  return [...named, ...quoted].flat()
}

async function answer(client: Client, question: Question): Promise<Report> {
  const { what, name, namespace, webhook, flags, flagReader } = question
  const key = parseKey(name, namespace ?? client.namespace)
  if (key.namespace !== (namespace ?? key.namespace)) {
    throw new ConfigError(`${name} is in the namespace ${key.namespace}, but -n says ${namespace}`)
  }
  // Otherwise bad credentials would pass for a lack of rights.
  await client.resources()
  const choice = { webhook, flags, flagReader }
  if (what === 'pod') return explainPod(client, key, choice)
  const controller = question.controller === undefined ? undefined : parseKey(question.controller, key.namespace)
  return explainAccount(client, key, { ...choice, controller, rights: await askedRights(client, key, question) })
}

/** Says why a pod got no role, or why an account is refused. */
export function explain(question: Question): Promise<Report> {
  const client = connect({ kubeconfig: question.kubeconfig, context: question.context, fieldManager: 'deputy-explain' })
  return answer(client, question).finally(() => client.close())
}
