import type { Client } from '../../client/index.js'
import { type AccountKey, keyText } from '../../core/object.js'
import { Deployment, ServiceAccount } from '../../kinds/index.js'
import { isAllowed, recordedRefusals } from './access.js'
import { bindingFindings } from './bindings.js'
import { explainIdentities } from './clouds.js'
import { describeAccount, identitySummary, type Resolution } from './identity.js'
import { findRegistrations } from './registration.js'
import { type Finding, finding, Refused, type Report, type Topic, unlessRefused } from './report.js'
import { grantsFor, type Right, rightText } from './rights.js'
import { readServiceSettings, type WebhookChoice } from './service-settings.js'

export interface AccountQuestion extends WebhookChoice {
  /** What to check. Default: what the cluster records that the account was refused. */
  readonly rights: readonly Right[]
  /** The account of the controller that acts as this one. Default: those of the chart's services. */
  readonly controller: AccountKey | undefined
}

interface Verdicts {
  readonly findings: Finding[]
  readonly missing: Right[]
}

interface ActingService {
  readonly account: AccountKey
  /** Absent for all. */
  readonly namespaces: readonly string[] | undefined
}

const ACTING_SERVICES = 'app.kubernetes.io/name=kube-deputy,app.kubernetes.io/component in (packages,policies,secrets)'
/** Anyone who can write Events in the namespace decides how many refusals there seem to be. */
const MOST_RIGHTS = 100

async function check(client: Client, topic: Topic, account: AccountKey, rights: readonly Right[]): Promise<Verdicts> {
  const distinct = [...new Map(rights.map((right) => [rightText(right), right]))]
  const verdicts: Verdicts = { findings: [], missing: [] }
  for (const [text, right] of distinct.slice(0, MOST_RIGHTS)) {
    const allowed = await isAllowed(client, account, right)
    const message = `${keyText(account)} may ${allowed ? '' : 'not '}${text}`
    verdicts.findings.push(
      allowed instanceof Refused ? allowed.as(topic) : finding(topic, allowed ? 'ok' : 'problem', message),
    )
    if (!allowed) verdicts.missing.push(right)
  }
  const left = distinct.length - MOST_RIGHTS
  if (left > 0) verdicts.findings.push(finding(topic, 'unknown', `${left} more were not checked`))
  return verdicts
}

async function chartControllers(client: Client): Promise<ActingService[]> {
  const deployments = await unlessRefused(client.list(Deployment, { labels: ACTING_SERVICES }))
  return (deployments instanceof Refused ? [] : deployments).map(({ metadata, spec }) => {
    const { serviceAccountName = 'default', containers = [] } = spec.template.spec ?? {}
    const { args, env } = containers[0] ?? {}
    const served =
      args?.find((word) => word.startsWith('--namespaces='))?.split('=')[1] ??
      env?.find(({ name }) => name === 'WATCH_NAMESPACE')?.value
    const account = { namespace: metadata.namespace ?? '', name: serviceAccountName }
    return { account, namespaces: served ? served.split(',') : undefined }
  })
}

/** Whether those who act as the account may mint its tokens. None is minted to find out. */
async function checkMinting(
  client: Client,
  key: AccountKey,
  controller: AccountKey | undefined,
): Promise<Pick<Report, 'findings' | 'grants'>> {
  const right = { verb: 'create', group: '', resource: 'serviceaccounts/token', ...key }
  if (controller) {
    const { findings, missing } = await check(client, 'token', controller, [right])
    return { findings, grants: grantsFor(controller, missing) }
  }
  const findings: Finding[] = []
  for (const { account, namespaces } of await chartControllers(client)) {
    if (namespaces && !namespaces.includes(key.namespace)) {
      const message = `${keyText(account)} serves only ${namespaces.join(', ')}, so it never acts as this account`
      findings.push(finding('token', 'warning', message))
      continue
    }
    const verdicts = await check(client, 'token', account, [right])
    const fix = verdicts.missing.length > 0 ? `for the grant, add --controller ${keyText(account)}` : undefined
    findings.push(...verdicts.findings.map((each) => ({ ...each, fix })))
  }
  if (findings.length === 0) {
    const may = await client.can({ verb: 'create', kind: ServiceAccount, subresource: 'token', ...key })
    const message = `no controller was found to check; you yourself may ${may ? '' : 'not '}mint its tokens`
    findings.push(finding('token', 'unknown', message, "name the controller's account with --controller"))
  }
  // Any tenant can give a Deployment the chart's labels, so only a controller that was named is offered a grant.
  return { findings, grants: [] }
}

async function checkRights(client: Client, key: AccountKey, asked: readonly Right[]): Promise<Verdicts> {
  const rights = asked.length > 0 ? asked : await recordedRefusals(client, key)
  if (rights instanceof Refused) return { findings: [rights.as('rights')], missing: [] }
  if (rights.length > 0) return check(client, 'rights', key, rights)
  const message = `no Event or status in ${key.namespace} quotes a refusal of it`
  return { findings: [finding('rights', 'unknown', message, 'say what to check, with --can or --error')], missing: [] }
}

/** Nothing, in a cluster that has no pod identity webhook. */
async function cloudIdentities(
  client: Client,
  key: AccountKey,
  account: ServiceAccount | Refused | undefined,
  choice: WebhookChoice,
): Promise<Partial<Resolution>> {
  const registrations = await unlessRefused(findRegistrations(client, choice.webhook))
  const registration = registrations instanceof Refused ? undefined : registrations[0]
  if (!registration && choice.flags.length === 0) return {}
  const service = await readServiceSettings(client, registration, choice)
  const { identity, findings } = explainIdentities(key, account, service)
  return { identity, findings: [...service.findings, ...findings] }
}

/** Answers "why is this account refused?". */
export async function explainAccount(client: Client, key: AccountKey, question: AccountQuestion): Promise<Report> {
  const account = await unlessRefused(client.get(ServiceAccount, key))
  const clouds = await cloudIdentities(client, key, account, question)
  const minting = await checkMinting(client, key, question.controller)
  const rights = await checkRights(client, key, question.rights)
  const troubled = rights.missing.map(({ namespace }) => namespace)
  const findings = [
    describeAccount(key, account),
    ...(clouds.findings ?? []),
    ...(account ? [] : [finding('token', 'problem', 'none can be minted while the account does not exist')]),
    ...minting.findings,
    ...(await bindingFindings(client, key, troubled)),
    ...rights.findings,
  ]
  const grants = [...minting.grants, ...grantsFor(key, rights.missing)]
  return { kind: 'ServiceAccount', ...key, identity: identitySummary(clouds.identity), findings, grants }
}
