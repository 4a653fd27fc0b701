import type { Client } from '../../client/index.js'
import { keyText } from '../../core/object.js'
import { type LabelSelector, matchesLabels } from '../../core/selectors.js'
import { EndpointSlice, MutatingWebhookConfiguration, Namespace, type Pod, Service } from '../../kinds/index.js'
import { type Finding, finding, Refused, unlessRefused } from './report.js'

type Webhook = NonNullable<MutatingWebhookConfiguration['webhooks']>[number]
type Labels = Readonly<Record<string, string>> | undefined

export interface Registration {
  readonly configuration: MutatingWebhookConfiguration
  readonly webhook: Webhook
}

export interface Selection {
  /** The entry that selects the pod, else the first. */
  readonly registration: Registration | undefined
  readonly findings: Finding[]
}

/** The entries of the named configuration, or else of any that is called after pod identity. */
export async function findRegistrations(client: Client, name: string | undefined): Promise<Registration[]> {
  const fields = name ? { 'metadata.name': name } : undefined
  return (await client.list(MutatingWebhookConfiguration, { fields })).flatMap((configuration) =>
    (configuration.webhooks ?? [])
      .filter((webhook) => name ?? `${configuration.metadata.name} ${webhook.name}`.includes('pod-identity'))
      .map((webhook) => ({ configuration, webhook })),
  )
}

function coversPods({ rules = [] }: Webhook): boolean {
  const has = (values: readonly string[] = [], ...wanted: string[]): boolean =>
    values.some((value) => value === '*' || wanted.includes(value))
  return rules.some(
    (rule) =>
      rule.scope !== 'Cluster' &&
      has(rule.operations, 'CREATE') &&
      has(rule.apiGroups, '') &&
      has(rule.apiVersions, 'v1') &&
      has(rule.resources, 'pods', 'pods/*', '*/*'),
  )
}

/** The first requirement that the labels do not meet. */
function unmet(selector: Webhook['objectSelector'], labels: Labels): string | undefined {
  const equalities = Object.entries(selector?.matchLabels ?? {})
  const failed = [
    ...equalities.map(([key, value]) => ({ key, operator: 'In', values: [value] })),
    ...(selector?.matchExpressions ?? []),
  ].find((requirement) => !matchesLabels({ matchExpressions: [requirement] } as LabelSelector, labels))
  return failed && `${failed.key} ${failed.operator}${failed.values?.length ? ` (${failed.values.join(', ')})` : ''}`
}

function whyPassedOver(webhook: Webhook, pod: Pod, namespace: Labels | Refused): string | undefined {
  if (!coversPods(webhook)) return 'its rules do not cover the creation of pods'
  const ofPod = unmet(webhook.objectSelector, pod.metadata.labels)
  if (ofPod) return `the pod's labels fail its objectSelector: ${ofPod}`
  const ofNamespace = namespace instanceof Refused ? undefined : unmet(webhook.namespaceSelector, namespace)
  return ofNamespace && `the namespace's labels fail its namespaceSelector: ${ofNamespace}`
}

async function reachability(client: Client, { clientConfig, failurePolicy }: Webhook): Promise<Finding> {
  const { service, url, caBundle } = clientConfig
  if (!service) return finding('webhook', 'ok', `the API server calls it at ${url}, which is not tried from here`)
  const name = keyText(service)
  const outcome = failurePolicy === 'Ignore' ? 'start without their role' : 'are refused'
  const problem = (what: string, fix: string): Finding =>
    finding('webhook', 'problem', `${what}, so new pods ${outcome}`, fix)
  const found = await unlessRefused(client.get(Service, service))
  if (!found)
    return problem(`its Service ${name} does not exist`, 'install the service again, or delete the configuration')
  const labels = { 'kubernetes.io/service-name': service.name }
  const slices = await unlessRefused(client.list(EndpointSlice, { namespace: service.namespace, labels }))
  const external = !(found instanceof Refused) && found.spec.externalName
  const ready =
    slices instanceof Refused ||
    slices.some(({ endpoints }) => endpoints?.some(({ conditions }) => conditions?.ready !== false))
  if (!ready && !external) {
    return problem(`its Service ${name} has no ready pod`, `read the pods' logs in the namespace ${service.namespace}`)
  }
  if (!caBundle) {
    return problem('it has no caBundle', 'let the service patch the configuration, or have cert-manager inject its CA')
  }
  if (external)
    return finding('webhook', 'ok', `its Service ${name} leads to ${external}, which is not tried from here`)
  return slices instanceof Refused
    ? slices.as('webhook')
    : finding('webhook', 'ok', `its Service ${name} has a ready pod`)
}

/** Whether the API server would send this pod to a pod identity webhook now, and could reach it. */
export async function selectWebhook(client: Client, registrations: Registration[], pod: Pod): Promise<Selection> {
  const home = await unlessRefused(client.get(Namespace, { name: pod.metadata.namespace ?? '' }))
  const labels = home instanceof Refused ? home : home?.metadata.labels
  const webhooks = registrations.map((entry) => ({ ...entry, reason: whyPassedOver(entry.webhook, pod, labels) }))
  const nameOf = (entry: Registration): string => `${entry.webhook.name} in ${entry.configuration.metadata.name}`
  const chosen = webhooks.find(({ reason }) => !reason)
  if (!chosen) {
    const fix = 'install deputy pod-identity, or name its configuration with --webhook'
    const none = finding('webhook', 'problem', 'no pod identity webhook is registered', fix)
    const reasons = webhooks.map((entry) => `${nameOf(entry)} passes over the pod: ${entry.reason}`)
    return {
      registration: webhooks[0],
      findings: [webhooks[0] ? finding('webhook', 'problem', reasons.join('; ')) : none],
    }
  }

  const { webhook, configuration } = chosen
  const conditions = webhook.matchConditions?.map(({ name }) => name).join(', ')
  const findings = [
    labels instanceof Refused && Object.keys(webhook.namespaceSelector ?? {}).length > 0
      ? labels.as('webhook')
      : conditions
        ? finding('webhook', 'unknown', `${nameOf(chosen)} selects the pod if its matchConditions hold: ${conditions}`)
        : finding('webhook', 'ok', `${nameOf(chosen)} selects the pod`),
    await reachability(client, webhook),
  ]
  const { creationTimestamp: registeredAt = '' } = configuration.metadata
  if (registeredAt > (pod.metadata.creationTimestamp ?? '')) {
    findings.push(finding('webhook', 'warning', `it was registered at ${registeredAt}, after the pod was created`))
  }
  return { registration: chosen, findings }
}
