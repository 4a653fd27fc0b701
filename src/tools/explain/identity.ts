import { type AccountKey, keyText, type ObjectMeta } from '../../core/object.js'
import type { ServiceAccount } from '../../kinds/index.js'
import { isRoleArn, readAccountAnnotations } from '../../services/pod-identity/aws/annotations.js'
import { chooseIdentity, dependsOnRoles, type Identity } from '../../services/pod-identity/aws/choose.js'
import { findRole } from '../../services/pod-identity/aws/role-map.js'
import { type Settings, defaultSettings } from '../../services/pod-identity/aws/settings.js'
import { type Finding, finding, Refused, type Report } from './report.js'
import { type ServiceSettings, UNKNOWN_PART } from './service-settings.js'

export interface Resolution {
  readonly identity: Identity | undefined
  /** False when a source that could not be read may say otherwise. */
  readonly certain: boolean
  readonly findings: Finding[]
}

export function describeAccount(key: AccountKey, account: ServiceAccount | Refused | undefined): Finding {
  if (account instanceof Refused) return account.as('account')
  const name = keyText(key)
  const create = `kubectl create serviceaccount ${key.name} -n ${key.namespace}`
  if (!account) return finding('account', 'problem', `${name} does not exist`, create)
  const { uid, creationTimestamp, deletionTimestamp, finalizers = [] } = account.metadata
  return deletionTimestamp
    ? finding('account', 'problem', `${name} is being deleted, and waits for ${finalizers.join(', ')}`)
    : finding('account', 'ok', `${name} exists since ${creationTimestamp}, with the UID ${uid}`)
}

/** The usual ways of almost setting the annotation. */
function nearMiss(
  annotation: string,
  account: ObjectMeta | undefined,
  pod: ObjectMeta | undefined,
): string | undefined {
  const lookalike = (keys: object = {}): string | undefined =>
    Object.keys(keys).find((key) => /role[-_.]?arn|arn[-_.]?role|amazonaws\.com\/role$/i.test(key))
  if (account?.annotations?.[annotation] === '') return 'its annotation is empty'
  const similar = lookalike(account?.annotations)
  if (similar) return `it has the annotation ${similar}, which the webhook does not read`
  if (lookalike(account?.labels)) return `its ${lookalike(account?.labels)} is a label, not an annotation`
  return lookalike(pod?.annotations) && `${lookalike(pod?.annotations)} is on the pod, not on its account`
}

function describeIdentity(identity: Identity, settings: Settings, { roles }: ServiceSettings): Finding {
  const { source, roleArn, account } = identity
  if (source === 'credentials file')
    return finding('identity', 'ok', 'container credentials, from the credentials file')
  const from =
    source === 'annotation'
      ? `the account's annotation ${settings.annotationPrefix}/role-arn`
      : `the ConfigMap's entry ${findRole(roles, account)?.key}`
  const completed = roleArn.replace(`${UNKNOWN_PART}:iam::${UNKNOWN_PART}`, `aws:iam::${'0'.repeat(12)}`)
  if (isRoleArn(completed)) return finding('identity', 'ok', `${roleArn}, from ${from}`)
  const fix = 'write it as arn:aws:iam::<account>:role/<name>, or give the webhook --aws-account-id'
  return finding('identity', 'problem', `${JSON.stringify(roleArn)}, from ${from}, is not a role's ARN`, fix)
}

/** Which source gives the account an AWS identity now. For a pod, that none does is the problem. */
export function resolveIdentity(
  key: AccountKey,
  account: ServiceAccount | Refused | undefined,
  service: ServiceSettings,
  pod?: ObjectMeta,
): Resolution {
  if (account instanceof Refused) return { identity: undefined, certain: false, findings: [account.as('identity')] }
  const { clouds, namespaces, complete: certain } = service
  const settings = clouds.aws ?? defaultSettings
  const lack = (message: string, fix?: string): Resolution => ({
    identity: undefined,
    certain,
    findings: [finding('identity', !certain ? 'unknown' : pod ? 'problem' : 'ok', message, pod && fix)],
  })
  if (namespaces.length > 0 && !namespaces.includes(key.namespace)) {
    return lack(`none: the webhook serves only ${namespaces.join(', ')}`, `add ${key.namespace} to its namespaces`)
  }

  const value = readAccountAnnotations(account?.metadata.annotations, settings)
  const sources = { ...service, account: account && { value } }
  const problem = value?.problem ?? (dependsOnRoles(key, sources) && findRole(service.roles, key)?.role.problem)
  if (problem) return { identity: undefined, certain, findings: [finding('identity', 'problem', problem)] }
  const identity = chooseIdentity(key, sources, settings)
  if (identity) {
    const findings = [describeIdentity(identity, settings, service)]
    if (value?.roleArn && identity.source !== 'annotation') {
      findings.push(finding('identity', 'warning', `that takes precedence over the annotation's ${value.roleArn}`))
    }
    return { identity, certain, findings }
  }
  const annotation = `${settings.annotationPrefix}/role-arn`
  const others = [service.roles && 'the ConfigMap', service.containerCredentials && 'the credentials file']
  const reasons = [
    `${keyText(key)} has no role in the annotation ${annotation}`,
    ...others.map((other) => other && `${other} has none for it`),
    nearMiss(annotation, account?.metadata, pod),
  ]
  const fix =
    key.name === 'default'
      ? "set the pod's spec.serviceAccountName to an account that has a role"
      : `kubectl annotate serviceaccount ${key.name} -n ${key.namespace} ${annotation}=ARN, then recreate the pod`
  return lack(`none: ${reasons.filter(Boolean).join('; ')}`, fix)
}

export function identitySummary(identity: Identity | undefined): Report['identity'] {
  return identity ? { source: identity.source, method: identity.method, roleArn: identity.roleArn } : null
}
