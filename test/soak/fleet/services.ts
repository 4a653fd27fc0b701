import type { Draft } from 'kube-deputy'
import type { MutatingWebhookConfiguration, PolicyRule } from 'kube-deputy/kinds'
import { appLabelsWebhook } from '../../../src/services/app-labels/service.js'
import { podIdentityWebhook } from '../../../src/services/pod-identity/service.js'
import { RBAC_GROUP, READ, rule } from '../rbac.js'
import { SYSTEM_NAMESPACE, TENANTS } from '../tenants.js'
import { APPLICATION_PREFIX } from '../workloads/labels.js'
import { KEEPER } from '../workloads/owners.js'
import { INSTALLER } from '../workloads/package-model.js'
import { CLUSTER_GROUP, POLICY_GROUP, READER } from '../workloads/policy-model.js'
import { TEMPLATER } from '../workloads/secrets.js'

export const SHARDS = 12
export const WEBHOOKS = ['pod-identity', 'app-labels'] as const
export const CONTROLLERS = ['policies', 'packages', 'secrets', 'owners'] as const
export type ServiceName = (typeof WEBHOOKS)[number] | (typeof CONTROLLERS)[number]

type Webhook = NonNullable<Draft<MutatingWebhookConfiguration>['webhooks']>[number]

/** How a service is deployed: its flags, its rights and, for a webhook, what is sent to it. */
export interface ServiceSpec {
  readonly flags: readonly string[]
  readonly clusterRules: readonly PolicyRule[]
  /** In the system namespace and in each tenant's own, but not where the tenants' data is. */
  readonly rules: readonly PolicyRule[]
  readonly webhook?: Webhook
  /** A controller's. */
  readonly lease?: string
}

function webhookSpec(name: ServiceName, { flags, clusterRules, rules, webhook }: ServiceSpec): ServiceSpec {
  return {
    flags: [
      '--bind-address=127.0.0.1',
      '--port=0',
      '--metrics-port=0',
      '--tls-hosts=127.0.0.1',
      '--shutdown-delay=0',
      `--namespace=${SYSTEM_NAMESPACE}`,
      `--service-name=${name}`,
      `--tls-secret=${name}`,
      ...flags,
    ],
    clusterRules: [
      rule('admissionregistration.k8s.io', 'mutatingwebhookconfigurations', `${READ} patch`, name),
      ...clusterRules,
    ],
    rules: [rule('', 'secrets', 'create'), rule('', 'secrets', 'get patch', name), ...rules],
    webhook: {
      name: `${name}.example.com`,
      timeoutSeconds: 3,
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
      ...webhook,
    },
  }
}

function controllerSpec(account: string, { flags, clusterRules, rules, lease }: ServiceSpec): ServiceSpec {
  return {
    lease,
    flags: [`--shards=${SHARDS}`, ...flags],
    clusterRules: [
      rule('', 'serviceaccounts', READ),
      rule(RBAC_GROUP, 'roles rolebindings clusterroles clusterrolebindings', 'list watch'),
      rule('', 'events', 'create patch'),
      rule('events.k8s.io', 'events', 'create patch'),
      ...clusterRules,
    ],
    rules: [
      rule('coordination.k8s.io', 'leases', `${READ} create update`),
      rule('', 'serviceaccounts/token', 'create', account),
      rule('', 'configmaps secrets', READ),
      ...rules,
    ],
  }
}

/** The debug log has a line for each run, from which overlaps are found. */
const MANAGER_FLAGS = ['--metrics-bind-address=0', '--health-probe-bind-address=0', '--log-level=debug']

export const SERVICES: Readonly<Record<ServiceName, ServiceSpec>> = {
  'pod-identity': webhookSpec('pod-identity', {
    flags: [],
    clusterRules: [rule('', 'serviceaccounts', READ)],
    rules: [],
    webhook: { rules: podIdentityWebhook().rules, failurePolicy: podIdentityWebhook().failurePolicy },
  }),
  'app-labels': webhookSpec('app-labels', {
    flags: [`--namespaces=${TENANTS.join(',')}`],
    clusterRules: [],
    rules: [rule('', 'serviceaccounts', READ)],
    webhook: {
      rules: appLabelsWebhook().rules,
      failurePolicy: appLabelsWebhook().failurePolicy,
      matchConditions: [{ name: 'apps', expression: `request.userInfo.username.contains(':${APPLICATION_PREFIX}')` }],
    },
  }),
  policies: controllerSpec(READER, {
    lease: 'policy-propagator.open-cluster-management.io',
    flags: [...MANAGER_FLAGS, '--enable-webhooks=false'],
    clusterRules: [
      rule(POLICY_GROUP, 'policies', `${READ} create update patch delete`),
      rule(POLICY_GROUP, 'policies/status policysets/status', 'patch update'),
      rule(POLICY_GROUP, 'placementbindings policysets', READ),
      rule(CLUSTER_GROUP, 'managedclusters placements placementdecisions', READ),
      rule('apps.open-cluster-management.io', 'placementrules', READ),
      rule('', 'secrets', 'create'),
      rule('', 'secrets', `${READ} update`, 'policy-encryption-key'),
    ],
    rules: [],
  }),
  packages: controllerSpec(INSTALLER, {
    lease: 'deputy-packages',
    flags: [...MANAGER_FLAGS, '--allow-addresses=127.0.0.1'],
    clusterRules: [
      rule('kappctrl.k14s.io', 'apps', `${READ} create update patch delete`),
      rule('kappctrl.k14s.io', 'apps/status', 'patch'),
      rule('packaging.carvel.dev', 'packageinstalls packagerepositories', `${READ} patch`),
      rule('packaging.carvel.dev', 'packageinstalls/status packagerepositories/status', 'patch'),
      rule('data.packaging.carvel.dev', 'packages', READ),
      rule('', 'namespaces', READ),
    ],
    rules: [rule('', 'secrets', 'create'), rule('', 'configmaps', 'create delete')],
  }),
  secrets: controllerSpec(TEMPLATER, {
    lease: 'deputy-secrets',
    flags: MANAGER_FLAGS,
    clusterRules: [
      rule('secretgen.carvel.dev', 'secrettemplates secretexports secretimports', READ),
      rule('secretgen.carvel.dev', 'secrettemplates/status secretexports/status secretimports/status', 'patch'),
      rule('secretgen.k14s.io', 'passwords rsakeys sshkeys certificates', READ),
      rule('secretgen.k14s.io', 'passwords/status certificates/status', 'patch'),
      rule('', 'namespaces secrets', READ),
    ],
    rules: [rule('', 'secrets', 'create patch delete')],
  }),
  owners: controllerSpec(KEEPER, {
    lease: 'owners',
    flags: [`--namespaces=${TENANTS.join(',')}`],
    clusterRules: [],
    rules: [rule('', 'configmaps', 'create patch')],
  }),
}
