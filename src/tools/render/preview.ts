import { randomBytes } from 'node:crypto'
import { isRefusal } from '../../core/errors.js'
import type { AccountKey } from '../../core/object.js'
import { Secret } from '../../kinds/index.js'
import {
  type Compiler,
  IV_ANNOTATION,
  KEY_SECRET,
  ManagedCluster,
  PlacementReader,
  Policy,
  PolicySet,
  type RenderResult,
  type Root,
  type Source,
  accountOf,
  decidePlacement,
  decodeKey,
  keyOf,
  plainKinds,
  policyProblem,
  renderReplica,
  replicaName,
  unlessUnknown,
  canonicalSpec,
} from '../../services/policies/index.js'
import { decoyOf, mask, MASK, maskCause } from './mask.js'
import { record, type Recorder } from './recorder.js'

/** A cluster, or files in its place. */
export interface Backend {
  /** Reads as the user, who stands in for the service. */
  readonly own: Source
  as(account: AccountKey): Promise<Source>
  readonly offline: boolean
}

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
    return await unlessUnknown(read)
  } catch (error) {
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

  let encrypts = false
  async function encryptionKey(): Promise<Uint8Array> {
    encrypts = true
    const secret = showSecrets ? await optional(own.get(Secret, { namespace: cluster, name: KEY_SECRET })) : undefined
    const real = decodeKey(secret?.data?.key)
    if (!real && showSecrets)
      notes.add(`The key of ${cluster} is not to be had, so values are encrypted with a throwaway key.`)
    return real ?? randomBytes(32)
  }

  async function render(
    iv: string | undefined,
    onSecret?: typeof decoyOf,
  ): Promise<RenderResult & { recorder?: Recorder }> {
    let recorder: Recorder | undefined
    const result = await renderReplica(
      { root, cluster, override, iv },
      {
        compile,
        encryptionKey,
        identity: async (account) => (recorder = record(account ? await backend.as(account) : own, onSecret)).source,
        async clusterLabels(source) {
          const found = await source.get(ManagedCluster, { name: cluster })
          return found && (found.metadata.labels ?? {})
        },
      },
    )
    return { ...result, recorder }
  }

  const real = await render(existing?.metadata.annotations?.[IV_ANNOTATION])
  const hasSecrets = !showSecrets && (encrypts || real.recorder?.sawSecret() === true)
  const decoy = hasSecrets ? await render(real.replica.metadata.annotations[IV_ANNOTATION], decoyOf) : real
  if (hasSecrets) notes.add('What depends on a Secret is masked; --show-secrets prints it.')

  const account = accountOf(root)
  const identity = account
    ? `the service account ${key.namespace}/${account.name}`
    : `the default identity, within ${key.namespace}`
  const causeAt = (index: number): string | undefined => decoy.failures.find((other) => other.index === index)?.cause
  return {
    replica: { apiVersion: Policy.apiVersion, kind: Policy.kind, ...(mask(real.replica, decoy.replica) as object) },
    failures: real.failures.map((failure) => ({ ...failure, cause: maskCause(failure.cause, causeAt(failure.index)) })),
    identity: backend.offline ? `${identity}, from files and without RBAC` : identity,
    reads: [...(real.recorder?.reads ?? [])].map(
      ([query, outcome]) => `${decoy.recorder?.reads.has(query) ? query : MASK}: ${outcome}`,
    ),
    notes: [...notes],
  }
}
