import { ConfigError } from '../../core/errors.js'
import { type Draft, splitApiVersion } from '../../core/object.js'
import type { ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding } from '../../kinds/index.js'

/**
 * Where an object names something: a path such as `spec.sources[].secretRef`, where `[]` goes through a list. It leads
 * to a name in the object's namespace, or to `{ name, namespace }`. Or else CEL that gives a list of names.
 */
export type NamedAt = string | { readonly expression: string }

export interface AccessPolicyOptions {
  /** Of the policy and its binding. Default: `<plural>.<group>`. */
  readonly name?: string | undefined
  /** The accounts that the controller acts as. The author must be able to impersonate each, or to create its tokens. */
  readonly accounts?: readonly NamedAt[] | undefined
  /** The Secrets that the controller reads with its own rights. The author must be able to `get` each. */
  readonly secrets?: readonly NamedAt[] | undefined
  /** The same for ConfigMaps. */
  readonly configMaps?: readonly NamedAt[] | undefined
}

type Manifest<Spec> = { apiVersion: string; kind: string; metadata: { name: string }; spec: Spec }

export type AccessPolicy = [
  policy: Manifest<Draft<ValidatingAdmissionPolicy>['spec']>,
  binding: Manifest<Draft<ValidatingAdmissionPolicyBinding>['spec']>,
]

type Named = { readonly plural: string }

const apiVersion = 'admissionregistration.k8s.io/v1'
const PATH = /^[A-Za-z_][\w-]*(\[\])?(\.[A-Za-z_][\w-]*(\[\])?)*$/
/** The server lets one expression make two access checks, and one policy 28. Four are for whole namespaces. */
const MOST_BY_NAME = 10

/** A finalizer can always be removed, and the garbage collector can always edit the owners. */
const CHANGES_INTENT = [
  "request.operation != 'UPDATE'",
  "object.exists(f, !(f in ['metadata', 'status']) && (!(f in oldObject) || object[f] != oldObject[f]))",
  "oldObject.exists(f, !(f in ['metadata', 'status']) && !(f in object))",
  ...['labels', 'annotations'].map(
    (map) => `object.metadata.?${map}.orValue({}) != oldObject.metadata.?${map}.orValue({})`,
  ),
].join(' || ')

function mayUse(resource: string, namespace: string, name: string): string {
  const on = `authorizer.group('').resource(${resource})`
  const check = (verb: string): string => `.namespace(${namespace}).name(${name}).check('${verb}').allowed()`
  const account = `${on}${check('impersonate')} || ${on}.subresource('token')${check('create')}`
  return `${resource} == 'serviceaccounts' ? ${account} : ${on}${check('get')}`
}

/** CEL for text that lists `resource/namespace/name`, with commas. Older servers cannot flatten lists of lists. */
function referencesAt(resource: string, at: NamedAt): string {
  const here = "variables.home + '/' + "
  if (typeof at !== 'string') return `(${at.expression}).map(x, x == '' ? '' : '${resource}/' + ${here}x).join(',')`
  if (!PATH.test(at)) throw new ConfigError(`${JSON.stringify(at)} is not a path such as spec.sources[].secretRef.name`)
  const toObject =
    "(x[?'namespace'].orValue('') == '' ? variables.home : x['namespace']) + '/' + x[?'name'].orValue('')"
  const leaf = `x == '' ? '' : '${resource}/' + (type(x) == string ? ${here}x : ${toObject})`
  const select = (part: string): string =>
    part
      .split('.')
      .map((field) => field && `[?'${field}']`)
      .join('')
  const [last = '', ...lists] = at.split('[]').reverse()
  const variableAt = (depth: number): string => (depth === 0 ? 'object' : `item${depth}`)
  const named = `${variableAt(lists.length)}${select(last)}${last && ".orValue('')"}`
  return lists.reduce((inner, list, index) => {
    const depth = lists.length - index
    return `${variableAt(depth - 1)}${select(list)}.orValue([]).map(${variableAt(depth)}, ${inner}).join(',')`
  }, `[dyn(${named})].map(x, ${leaf})[0]`)
}

/**
 * A ValidatingAdmissionPolicy and its binding, which admit an object only if its author could use the accounts and read
 * the Secrets that it names. The API server enforces them, from Kubernetes 1.30, so no webhook has to be up.
 *
 * @example
 * const manifests = accountAccessPolicy(Mirror, { accounts: ['spec.serviceAccountName'] })
 */
export function accountAccessPolicy(
  kind: { readonly apiVersion: string } & (Named | { readonly crd: { readonly spec: { readonly names: Named } } }),
  options: AccessPolicyOptions,
): AccessPolicy {
  const { group, version } = splitApiVersion(kind.apiVersion)
  const { plural } = 'crd' in kind ? kind.crd.spec.names : kind
  const { name = [plural, group].filter(Boolean).join('.') } = options
  const named = Object.entries({
    serviceaccounts: options.accounts ?? [],
    secrets: options.secrets ?? [],
    configmaps: options.configMaps ?? [],
  }).filter(([, places]) => places.length > 0)
  if (named.length === 0) throw new ConfigError('an access policy needs accounts, secrets or configMaps')

  // A variable is worked out only when it is used, and has a cost limit of its own.
  const lists = named.flatMap(([resource, places]) => places.map((at) => referencesAt(resource, at)))
  const isCovered = named.map(([resource]) => `r[0] == '${resource}' && variables.all_${resource}`).join(' || ')
  const isInCoveredNamespace = `size(r) == 3 && r[1] == variables.home && (${isCovered})`
  const variables = {
    home: "has(request.namespace) ? request.namespace : ''",
    named: `[${lists.join(', ')}].join(',').split(',').filter(r, r != '').map(r, r.split('/'))`,
    ...Object.fromEntries(
      named.map(([resource]) => [`all_${resource}`, mayUse(`'${resource}'`, 'variables.home', "''")]),
    ),
    covered: `variables.named.map(r, ${isInCoveredNamespace})`,
  }
  const account =
    "'use the service account ' + r[1] + '/' + r[2] + ': that needs the right to impersonate it or to create its tokens'"
  const read =
    "(r[0] == 'secrets' ? 'name the Secret ' : 'name the ConfigMap ') + r[1] + '/' + r[2] + ': that needs the right to get it'"
  const refusal = `request.userInfo.username + ' may not ' + (r[0] == 'serviceaccounts' ? ${account} : ${read})`
  const isAllowed = `size(r) == 3 && (${mayUse('r[0]', 'r[1]', 'r[2]')})`
  const byName = Array.from({ length: MOST_BY_NAME }, (_, at) => ({
    expression: `size(variables.named) <= ${at} || variables.covered[${at}] || [variables.named[${at}]].all(r, ${isAllowed})`,
    // A message may not depend on an access check, even through a variable.
    messageExpression: `[variables.named[${at}]].map(r, ${refusal})[0]`,
    reason: 'Forbidden',
  }))
  const first = `[${byName.map((_, at) => at).join(', ')}]`
  const tooMany = {
    expression: `size(variables.named) <= ${MOST_BY_NAME} || size(variables.covered.filter(c, !c)) == size(${first}.filter(at, !variables.covered[at]))`,
    message: `it names over ${MOST_BY_NAME} accounts, Secrets and ConfigMaps, so its author needs the right to all of them in its namespace`,
    reason: 'Forbidden',
  }
  const rule = {
    operations: ['CREATE', 'UPDATE'] as const,
    apiGroups: [group],
    apiVersions: [version],
    resources: [plural],
  }
  const spec: AccessPolicy[0]['spec'] = {
    failurePolicy: 'Fail',
    matchConstraints: { resourceRules: [rule] },
    matchConditions: [{ name: 'changes-more-than-bookkeeping', expression: CHANGES_INTENT }],
    variables: Object.entries(variables).map(([variable, expression]) => ({ name: variable, expression })),
    validations: [...byName, tooMany],
  }
  const binding = { policyName: name, validationActions: ['Deny'] } as const
  return [
    { apiVersion, kind: 'ValidatingAdmissionPolicy', metadata: { name }, spec },
    { apiVersion, kind: 'ValidatingAdmissionPolicyBinding', metadata: { name }, spec: binding },
  ]
}
