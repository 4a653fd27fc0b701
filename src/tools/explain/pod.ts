import type { Client } from '../../client/index.js'
import { DeputyError } from '../../core/errors.js'
import { type AccountKey, keyText } from '../../core/object.js'
import { Event, Pod, ServiceAccount } from '../../kinds/index.js'
import { explainIdentities } from './clouds.js'
import { describeAccount, identitySummary } from './identity.js'
import { findRegistrations, selectWebhook } from './registration.js'
import { type Finding, finding, Refused, type Report, unlessRefused } from './report.js'
import { readServiceSettings, type WebhookChoice } from './service-settings.js'

/** The kubelet mints a pod's tokens, for whichever account has the name at the time. */
async function tokenFinding(client: Client, pod: Pod, account: ServiceAccount | Refused | undefined): Promise<Finding> {
  if (account instanceof Refused) return account.as('token')
  if (!account) return finding('token', 'problem', 'the kubelet can mint none while the account does not exist')
  const { namespace, uid, creationTimestamp: podCreated = '' } = pod.metadata
  if (pod.status?.phase === 'Pending') {
    const fields = { 'involvedObject.uid': uid, reason: 'FailedMount' }
    const events = await unlessRefused(client.list(Event, { namespace, fields }))
    if (events instanceof Refused) return events.as('token')
    const failure = events.findLast(({ message }) => message?.includes('failed to fetch token'))
    if (failure) return finding('token', 'problem', `the kubelet says: ${failure.message}`)
  }
  if ((account.metadata.creationTimestamp ?? '') > podCreated) {
    const message = "the account is younger than the pod, which may still hold a token of the account's predecessor"
    return finding('token', 'warning', message, 'recreate the pod')
  }
  return finding('token', 'ok', 'the account exists, so the kubelet can mint its tokens')
}

/** Answers "why did this pod get no role?", in the order of cause and effect. */
export async function explainPod(client: Client, key: AccountKey, choice: WebhookChoice): Promise<Report> {
  const pod = await client.get(Pod, key)
  if (!pod) {
    const hint = 'check -n, or for a pod that was never admitted run deputy explain account'
    throw new DeputyError(`the pod ${keyText(key)} does not exist; ${hint}`)
  }
  const subject = { kind: 'Pod', ...key } as const
  const name = pod.spec.serviceAccountName
  if (!name) {
    const none = finding('account', 'problem', 'the pod has no service account, as static pods never do')
    return { ...subject, identity: null, findings: [none], grants: [] }
  }

  const accountKey = { namespace: key.namespace, name }
  const account = await unlessRefused(client.get(ServiceAccount, accountKey))
  const registrations = await unlessRefused(findRegistrations(client, choice.webhook))
  const selection =
    registrations instanceof Refused
      ? { registration: undefined, findings: [registrations.as('webhook')] }
      : await selectWebhook(client, registrations, pod)
  const service = await readServiceSettings(client, selection.registration, choice)
  const { identity, findings: identities } = explainIdentities(accountKey, account, service, pod)
  const findings = [
    describeAccount(accountKey, account),
    ...selection.findings,
    ...service.findings,
    ...identities,
    await tokenFinding(client, pod, account),
  ]
  return { ...subject, identity: identitySummary(identity), findings, grants: [] }
}
