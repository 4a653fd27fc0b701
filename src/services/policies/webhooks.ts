import type { AdmissionServer, Client, WebhookDefinition } from '../../index.js'
import { Policy, POLICY_GROUP, PolicySet } from './api.js'
import { authorGuard } from './guard.js'
import { createCompiler } from './templates/compiler.js'
import { densityProblem, policyProblem, policySetProblem } from './validation.js'

const POLICY_PATH = '/validate-policy-open-cluster-management-io-v1-policy'
const SET_PATH = '/validate-policy-open-cluster-management-io-v1beta1-policyset'

export interface PolicyWebhookOptions {
  /** Checks the rights of each policy's author, through this client. Default: anyone may use any account. */
  readonly checkAuthorsWith?: Client | undefined
}

export function addPolicyWebhooks(server: AdmissionServer, { checkAuthorsWith }: PolicyWebhookOptions = {}): void {
  const guard = checkAuthorsWith && authorGuard(checkAuthorsWith, createCompiler())
  server.validate({ path: POLICY_PATH, kind: Policy }, (request, ctx) => {
    const { object, oldObject, namespace = '', operation } = request
    const problem =
      object &&
      (policyProblem(object, namespace, operation === 'CREATE') ?? densityProblem(object, oldObject ?? undefined))
    return problem ? ctx.deny(problem) : guard?.(request, ctx)
  })
  server.validate({ path: SET_PATH, kind: PolicySet }, ({ object }, ctx) => {
    const problem = object && policySetProblem(object.spec)
    if (problem) ctx.deny(problem)
  })
}

/** The entries of the ValidatingWebhookConfiguration. A check of authors is worthless unless it fails closed. */
export function policyWebhooks(checksAuthors: boolean): WebhookDefinition[] {
  const rules = (version: string, resource: string): WebhookDefinition['rules'] => [
    { operations: ['CREATE', 'UPDATE'], apiGroups: [POLICY_GROUP], apiVersions: [version], resources: [resource] },
  ]
  return [
    {
      name: 'policy.open-cluster-management.io.webhook',
      path: POLICY_PATH,
      rules: rules('v1', 'policies'),
      failurePolicy: checksAuthors ? 'Fail' : 'Ignore',
    },
    {
      name: 'policyset.open-cluster-management.io.webhook',
      path: SET_PATH,
      rules: rules('v1beta1', 'policysets'),
      failurePolicy: 'Ignore',
    },
  ]
}
