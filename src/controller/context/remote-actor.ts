import type { Client } from '../../client/index.js'
import { ConfigError, ConnectionError, InterruptedError } from '../../core/errors.js'
import { type AccountKey, type Kind, type KubeObject, keyText } from '../../core/object.js'
import type { Run } from '../runs/run.js'
import type { AccountActor, ClusterActor } from '../api/context.js'
import { CachingActor } from './actor.js'
import type { RemoteCluster } from '../clusters/remote-clusters.js'
import type { ClusterSource } from '../api/clusters.js'

const Secret: Kind<KubeObject & { readonly data?: Record<string, string> }> = { apiVersion: 'v1', kind: 'Secret' }

// prettier-ignore
const VERBS = [
  'ready', 'resource', 'resources', 'get', 'list', 'create', 'update', 'apply', 'ensure', 'patch', 'delete',
  'createSubresource',
  'scan', 'can', 'request', 'exec', 'logs', 'portForward',
] as const satisfies readonly (keyof AccountActor)[]

type Verbs = Pick<AccountActor, (typeof VERBS)[number]>

/** One run's way to one other cluster, which it opens and holds at the first verb. */
class Link {
  private readonly origin: string
  private opened: { readonly source: Client | string; readonly remote: RemoteCluster } | undefined
  /** Once a run is under way, a slow answer does not turn it away. */
  private admitted = false

  constructor(
    private readonly run: Run,
    private readonly source: ClusterSource,
  ) {
    const { secret, kubeconfig, server } = { ...source } as {
      secret?: AccountKey
      kubeconfig?: unknown
      server?: string
    }
    if (!secret && typeof kubeconfig !== 'string' && !server) {
      throw new ConfigError('name a cluster by { secret: { namespace, name } }, { kubeconfig } or a client')
    }
    this.origin = secret ? `the Secret ${keyText(secret)}` : 'the kubeconfig'
  }

  async use<T>(account: AccountKey | undefined, work: (actor: CachingActor) => Promise<T>): Promise<T> {
    const { run } = this
    const { cluster, reachability } = this.open(await this.read())
    const execution = run.in(cluster)
    try {
      if (reachability.problem && !this.admitted) throw new ConnectionError(reachability.problem)
      this.admitted = true
      const held = account && cluster.accounts.open(account)
      if (held) run.holds.hold(held)
      run.writeLog.readsFrom((held ?? cluster).cache, execution.server)
      const actor = new CachingActor(execution, held ?? cluster, held)
      return await reachability.watch(
        () => work(actor),
        () => run.turn.freeWorker(),
      )
    } catch (cause) {
      if (!(cause instanceof ConnectionError)) throw cause
      this.admitted = false
      run.holds.hold(reachability.recovered)
      const which = 'secret' in this.source ? `of ${this.origin}` : `at ${execution.server}`
      throw new ConnectionError(`the cluster ${which} is unreachable: ${cause.message}`, { cause })
    }
  }

  private async read(): Promise<Client | string> {
    const { run, source, origin } = this
    if (!('secret' in source)) return 'kubeconfig' in source ? source.kubeconfig : source
    const { secret, key = 'kubeconfig' } = source
    const found = await new CachingActor(run, run.cluster).get(Secret, secret, {
      rerunIf: (previous, current) => previous.data?.[key] !== current.data?.[key],
    })
    const encoded = found?.data?.[key]
    if (!encoded) throw new ConfigError(`${origin} ${found ? `has no key "${key}"` : 'does not exist'}`)
    return Buffer.from(encoded, 'base64').toString()
  }

  private open(source: Client | string): RemoteCluster {
    const { run, opened } = this
    run.lifetime.assertActive()
    // The old credentials are stale, and the new ones may lead to another cluster than the one that was read.
    if (opened && opened.source !== source) throw new InterruptedError(`${this.origin} has changed`)
    if (opened) return opened.remote
    // An empty text would make the client look for the manager's own kubeconfig.
    if (!source) throw new ConfigError(`${this.origin} is empty`)
    const remote = run.host.remotes.open(
      source,
      this.origin,
      'server' in this.source ? {} : this.source,
      run.key.tenant,
    )
    run.holds.hold(remote)
    this.opened = { source, remote }
    return remote
  }
}

function actorOf(link: Link, account: AccountKey | undefined): AccountActor {
  const verbs = VERBS.map((verb) => [
    verb,
    (...args: unknown[]) => link.use(account, (actor) => Reflect.apply(actor[verb], actor, args) as Promise<unknown>),
  ])
  return {
    ...(Object.fromEntries(verbs) as Verbs),
    async *followLogs(pod, options) {
      const lines = await link.use(account, async (actor) => actor.followLogs(pod, options))
      const next = (): Promise<IteratorResult<string>> => link.use(account, () => lines.next())
      try {
        for (let line = await next(); !line.done; line = await next()) yield line.value
      } finally {
        await lines.return(undefined)
      }
    },
  }
}

export function remoteActor(run: Run, source: ClusterSource): ClusterActor {
  run.lifetime.assertActive()
  const link = new Link(run, source)
  // An account that is not set must never fall back on the kubeconfig's own identity.
  return { ...actorOf(link, undefined), as: (account) => actorOf(link, account || ({} as AccountKey)) }
}
