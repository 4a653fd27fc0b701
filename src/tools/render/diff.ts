import { stringifyExactly } from '../../core/exact-numbers.js'
import type { Proof } from '../../core/deletion.js'
import { ensure } from '../../core/maps.js'
import { ConfigError, DeputyError, toError } from '../../core/errors.js'
import { jsonEqual } from '../../core/json.js'
import { keyText, type KubeObject } from '../../core/object.js'
import type { Client } from '../../index.js'
import {
  type Compiler,
  type Dialect,
  ManagedCluster,
  NOT_A_REPLICA,
  NOT_MARKED,
  PlacementReader,
  Policy,
  type PolicyKey,
  PolicySet,
  ROOT_LABEL,
  type Root,
  type Target,
  canonicalSpec,
  compareText,
  createCompiler,
  decidePlacement,
  isMarked,
  isOwnReplica,
  keyOf,
  plainKinds,
  replicaName,
  rootOf,
  unlessUninstalled,
  wasRoot,
  writtenByPropagator,
} from '../../services/policies/index.js'
import { readManifests } from '../../support/manifests/index.js'
import { type Change, changesBetween } from './changes.js'
import { checked } from './check.js'
import { hubLookups, type HubOptions } from './lookups.js'
import { type Backend, Renderer } from './renderer.js'
import { policiesIn } from './select.js'

export interface DiffOptions extends HubOptions, Dialect {
  /** The policies to compare. With none, they are the hub's own, from `namespace` or else from all. */
  readonly files: readonly string[]
  /** Default: every cluster. */
  readonly cluster?: string | undefined
  readonly policy?: string | undefined
  readonly showSecrets?: boolean | undefined
  readonly deleteStrayPolicies?: boolean | undefined
}

export interface Comparison {
  /** `cluster/name`. */
  readonly replica: string
  /** What the service would do. `unknown` is a replica that could not be compared. */
  readonly action: 'keep' | 'update' | 'create' | 'delete' | 'unknown'
  readonly changes: readonly Change[]
  /** The reason for the action, and the templates that fail. */
  readonly notes: readonly string[]
}

const REPLICAS_AT_ONCE = 10
/** Any read of a Secret, a literal one, or a ciphertext. */
const MENTIONS_SECRET = /Secret|\bprotect\b|\$ocm_encrypted:/

interface Found extends PolicyKey {
  readonly ours: Proof
}

function contentOf({
  metadata: { labels = {}, annotations = {} },
  spec,
}: Pick<Policy, 'spec'> & { metadata: Partial<KubeObject['metadata']> }): object {
  return { metadata: { labels, annotations }, spec }
}

class HubComparison {
  private readonly compile: Compiler
  /** The labelled Policies of each name, without those of other hubs. */
  private readonly replicas = new Map<string, Found[]>()
  private clusters = new Map<string, KubeObject>()

  constructor(
    private readonly client: Client,
    private readonly backend: Backend,
    private readonly options: DiffOptions,
  ) {
    this.compile = createCompiler(options)
  }

  /** `given` stands in for the hub's own policies. */
  async *run(given: readonly Policy[] | undefined): AsyncGenerator<Comparison> {
    const { namespace, policy: only, cluster } = this.options
    const policies = given ?? (await this.rootsOnHub())
    await this.findReplicas(given || only ? policies : undefined)
    for (const policy of policies) {
      const key = keyOf(policy)
      if (await this.isRoot(policy, given !== undefined)) yield* this.comparePolicy(policy, given !== undefined)
      else if ((cluster ?? key.namespace) === key.namespace)
        yield this.deletion({ ...key, ours: 'somebody else made it' }, NOT_A_REPLICA)
    }
    if (given || only) return
    for (const [name, found] of this.replicas) {
      if (namespace && rootOf(name)?.namespace !== namespace) continue
      for (const each of found) yield this.deletion(each, 'it has no root policy')
    }
  }

  private deletion({ ours, ...key }: Found, reason: string): Comparison {
    const replica = keyText(key)
    if (ours === true || this.options.deleteStrayPolicies)
      return { replica, action: 'delete', changes: [], notes: [reason] }
    return { replica, action: 'keep', changes: [], notes: [`${reason}, but is kept, because ${ours}`] }
  }

  private async isRoot(policy: Policy, isFromFile: boolean): Promise<boolean> {
    const key = keyOf(policy)
    const cluster = this.clusters.get(key.namespace)
    if (!cluster) return true
    const stored = isFromFile ? await this.client.get(Policy, key) : policy
    const query = { labels: ROOT_LABEL, fields: { 'metadata.name': replicaName(key) }, metadataOnly: true }
    return stored !== undefined && wasRoot(stored, cluster, await this.client.list(Policy, query))
  }

  private async rootsOnHub(): Promise<Policy[]> {
    const { namespace, policy: name } = this.options
    const fields = name ? { 'metadata.name': name } : undefined
    const roots = await this.client.list(Policy, { namespace, fields, labels: `!${ROOT_LABEL}` })
    if (name && roots.length === 0)
      throw new ConfigError(`the hub has no root policy ${name}${namespace ? ` in ${namespace}` : ''}`)
    return roots
  }

  /** Only their names: a large hub's replicas are read a few at a time. */
  private async findReplicas(of: readonly Policy[] | undefined): Promise<void> {
    const { cluster } = this.options
    const fields = cluster ? { 'metadata.name': cluster } : undefined
    const clusters = await this.client.list(ManagedCluster, { fields, metadataOnly: true })
    if (cluster && clusters.length === 0) throw new ConfigError(`the hub has no ManagedCluster ${cluster}`)
    this.clusters = new Map(clusters.map((each) => [each.metadata.name, each]))
    const only = of?.length === 1 && of[0] ? { 'metadata.name': replicaName(keyOf(of[0])) } : undefined
    const query = { namespace: cluster, labels: ROOT_LABEL, fields: only, metadataOnly: true }
    for await (const { items } of this.client.pages(Policy, query)) {
      for (const item of items) {
        const found = { ...keyOf(item), ours: isOwnReplica(item) }
        if (found.ours === true || this.clusters.has(found.namespace))
          ensure(this.replicas, found.name, () => []).push(found)
      }
    }
  }

  private async *comparePolicy(policy: Policy, isFromFile: boolean): AsyncGenerator<Comparison> {
    const { own } = this.backend
    const key = keyOf(policy)
    const name = replicaName(key)
    const routes = await new PlacementReader(own, plainKinds, key.namespace).routes(key.name)
    const placed = decidePlacement(key.name, policy.spec, routes).targets
    const targets = placed.filter(({ cluster }) => (this.options.cluster ?? cluster) === cluster)
    const spec = await canonicalSpec(policy.spec, key.namespace, (set) =>
      unlessUninstalled(own.get(PolicySet, set), own, PolicySet, set.namespace),
    )
    const root: Root = {
      ...key,
      uid: '',
      labels: policy.metadata.labels,
      annotations: policy.metadata.annotations,
      spec,
    }
    // The replicas were made from the hub's version, which may read Secrets where the file's does not.
    const stored = isFromFile ? await this.client.get(Policy, key) : undefined
    const mentionsSecret = MENTIONS_SECRET.test(stringifyExactly([policy.spec, stored?.spec]))

    for (let i = 0; i < targets.length; i += REPLICAS_AT_ONCE) {
      const batch = targets.slice(i, i + REPLICAS_AT_ONCE)
      yield* await Promise.all(batch.map((target) => this.compareOrExplain(root, target, mentionsSecret)))
    }
    const wanted = new Set(targets.map(({ cluster }) => cluster))
    const reason = policy.spec.disabled ? 'the policy is disabled' : 'the policy is not placed there'
    for (const found of (this.replicas.get(name) ?? []).sort((a, b) => compareText(a.namespace, b.namespace))) {
      if (!wanted.has(found.namespace)) yield this.deletion(found, reason)
    }
    this.replicas.delete(name)
  }

  private async compareOrExplain(root: Root, target: Target, mentionsSecret: boolean): Promise<Comparison> {
    const key = { namespace: target.cluster, name: replicaName(root) }
    try {
      return { replica: keyText(key), ...(await this.compare(root, target, key, mentionsSecret)) }
    } catch (error) {
      if (!(error instanceof DeputyError)) throw error
      return { replica: keyText(key), action: 'unknown', changes: [], notes: [toError(error).message] }
    }
  }

  private async compare(
    root: Root,
    target: Target,
    key: PolicyKey,
    mentionsSecret: boolean,
  ): Promise<Omit<Comparison, 'replica'>> {
    const { showSecrets } = this.options
    const live = await this.client.get(Policy, key)
    if (live && !isMarked(live) && writtenByPropagator(live) !== true && !this.options.deleteStrayPolicies)
      return { action: 'unknown', changes: [], notes: [`a Policy of this name is kept, because ${NOT_MARKED}`] }
    const renderer = new Renderer(root, target, this.backend, this.compile, 'required')
    const real = await renderer.render(live)
    if (real.retry) throw real.retry
    const isSame = live !== undefined && jsonEqual(contentOf(live), contentOf(real.replica))
    if (isSame && real.failures.length === 0) return { action: 'keep', changes: [], notes: [] }

    const hides =
      !showSecrets && (mentionsSecret || real.usesSecrets || MENTIONS_SECRET.test(stringifyExactly(live?.spec ?? '')))
    const shown = hides ? await renderer.masked(real) : real
    const notes = shown.failures.map(({ index, cause }) => `policy-templates[${index}] fails: ${cause}`)
    if (!live || isSame) return { action: live ? 'keep' : 'create', changes: [], notes }
    const sides = { live: contentOf(live), rendered: contentOf(real.replica) }
    return {
      action: 'update',
      notes,
      changes: changesBetween({ ...sides, masked: hides ? contentOf(shown.replica) : undefined }),
    }
  }
}

/** Compares what the service would write with the replicas that a hub has. It writes nothing. */
export async function* diffPolicies(options: DiffOptions): AsyncGenerator<Comparison> {
  const { files } = options
  const given =
    files.length > 0 ? policiesIn(await readManifests(files), files, options.policy).map(checked) : undefined
  const hub = hubLookups(options)
  try {
    const policies = given?.map((policy) => {
      const metadata = { ...policy.metadata, namespace: policy.metadata.namespace || hub.namespace }
      return { ...policy, metadata } as unknown as Policy
    })
    yield* new HubComparison(hub.client, hub.backendFor(hub.namespace), options).run(policies)
  } finally {
    await hub.close()
  }
}
