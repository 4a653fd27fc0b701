import { type AdmissionServer, type Client, jsonEqual, type WebhookDefinition } from '../../index.js'
import { Policy, POLICY_GROUP, PolicySet } from './api.js'
import { authorGuard } from './guard.js'
import { createCompiler } from './templates/compiler.js'
import { densityProblem, policyProblem, policySetProblem } from './validation.js'

const POLICY_PATH = '/validate-policy-open-cluster-management-io-v1-policy'
const SET_PATH = '/validate-policy-open-cluster-management-io-v1beta1-policyset'

export interface PolicyWebhookOptions {
  /** Checks the rights of each policy's author, through this client. With `undefined`, anyone may use any account. */
  readonly checkAuthorsWith: Client | undefined
}

/** The API server does not ask about any other update, so a finalizer can be removed while the service is down. */
const CHANGES_CONTENT = {
  name: 'changes-content',
  expression: [
    "request.operation != 'UPDATE'",
    'object.spec != oldObject.spec',
    'object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({})',
    'object.metadata.?annotations.orValue({}) != oldObject.metadata.?annotations.orValue({})',
  ].join(' || '),
}

type WithSpec = { readonly spec: object } | null | undefined

/** What is stored already must stay editable, or it could not shed a finalizer. */
function changesSpec({ object, oldObject }: { readonly object?: WithSpec; readonly oldObject?: WithSpec }): boolean {
  return !jsonEqual(object?.spec, oldObject?.spec)
}

export function addPolicyWebhooks(server: AdmissionServer, { checkAuthorsWith }: PolicyWebhookOptions): void {
  const guard = checkAuthorsWith && authorGuard(checkAuthorsWith, createCompiler())
  server.validate({ path: POLICY_PATH, kind: Policy }, (request, ctx) => {
    const { object, namespace = '', operation } = request
    const problem =
      changesSpec(request) &&
      object &&
      (policyProblem(object, namespace, operation === 'CREATE') ?? densityProblem(object))
    return problem ? ctx.deny(problem) : guard?.(request, ctx)
  })
  server.validate({ path: SET_PATH, kind: PolicySet }, (request, ctx) => {
    const problem = changesSpec(request) && request.object && policySetProblem(request.object.spec)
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
      matchConditions: [CHANGES_CONTENT],
    },
    {
      name: 'policyset.open-cluster-management.io.webhook',
      path: SET_PATH,
      rules: rules('v1beta1', 'policysets'),
      failurePolicy: 'Ignore',
      matchConditions: [CHANGES_CONTENT],
    },
  ]
}
