import { isRefusal, UnknownKindError } from '../../core/errors.js'
import {
  type Compiler,
  PlacementReader,
  Policy,
  PolicySet,
  type RenderResult,
  type Root,
  templateAccountOf,
  canonicalSpec,
  decidePlacement,
  keyOf,
  plainKinds,
  policyProblem,
  replicaName,
} from '../../services/policies/index.js'
import { type Backend, Renderer } from './renderer.js'

export interface PreviewOptions {
  readonly cluster: string
  readonly compile: Compiler
  readonly showSecrets: boolean
}

export interface Preview {
  readonly replica: unknown
  readonly failures: RenderResult['failures']
  /** Who read, and what. */
  readonly identity: string
  readonly reads: readonly string[]
  readonly notes: readonly string[]
}

/** Reads what improves a preview, and what a policy's author may well be refused. */
async function optional<T>(read: Promise<T>, onRefusal?: () => void): Promise<T | undefined> {
  try {
    return await read
  } catch (error) {
    if (error instanceof UnknownKindError) return undefined
    if (!isRefusal(error)) throw error
    onRefusal?.()
    return undefined
  }
}

async function overrideFor(
  policy: Policy,
  { own, offline }: Backend,
  cluster: string,
  notes: Set<string>,
): Promise<string | undefined> {
  const key = keyOf(policy)
  const routes = await optional(new PlacementReader(own, plainKinds, key.namespace).routes(key.name), () =>
    notes.add('You may not read its placement, so no binding override is applied.'),
  )
  const target = decidePlacement(key.name, policy.spec, routes ?? []).targets.find((each) => each.cluster === cluster)
  if (policy.spec.disabled) notes.add('The policy is disabled, so no cluster gets it.')
  else if (!target && routes && (!offline || routes.some(({ selected }) => selected?.size))) {
    notes.add(`No binding places the policy on ${cluster} yet.`)
  }
  return target?.override
}

/** Renders a policy as the service would, and writes nothing. */
export async function preview(
  policy: Policy,
  backend: Backend,
  { cluster, compile, showSecrets }: PreviewOptions,
): Promise<Preview> {
  const { own } = backend
  const key = keyOf(policy)
  const problem = policyProblem(policy, key.namespace, true)
  const notes = new Set(problem ? [`The webhook would refuse it: ${problem}.`] : [])
  const override = await overrideFor(policy, backend, cluster, notes)
  const spec = await canonicalSpec(policy.spec, key.namespace, (set) =>
    optional(own.get(PolicySet, set), () =>
      notes.add(`You may not read the PolicySet ${set.name}, so it is not expanded.`),
    ),
  )
  const root: Root = { ...key, uid: '', labels: policy.metadata.labels, annotations: policy.metadata.annotations, spec }
  const existing = await optional(own.get(Policy, { namespace: cluster, name: replicaName(key) }))

  const renderer = new Renderer(root, { cluster, override }, backend, compile, showSecrets ? 'wanted' : 'never')
  const real = await renderer.render(existing)
  const { replica, failures, reads } = showSecrets ? real : await renderer.masked(real)
  if (renderer.lackedKey)
    notes.add(`The key of ${cluster} is not to be had, so values are encrypted with a throwaway key.`)
  if (real.usesSecrets && !showSecrets) notes.add('What depends on a Secret is masked; --show-secrets prints it.')

  const account = templateAccountOf(root)
  const identity = account
    ? `the service account ${key.namespace}/${account.name}`
    : `the default identity, within ${key.namespace}`
  return {
    replica: { apiVersion: Policy.apiVersion, kind: Policy.kind, ...replica },
    failures,
    identity: backend.offline ? `${identity}, from files and without RBAC` : identity,
    reads: reads.map(([query, outcome]) => `${query}: ${outcome}`),
    notes: [...notes],
  }
}
