import { isIP } from 'node:net'
import { type Client, type RequestObserver, connect } from '../../client/index.js'
import { ConfigError, DeputyError } from '../../core/errors.js'
import { ensure } from '../../core/maps.js'
import { type AddressCheck, addressRule, isOnLoopback, LOOPBACK } from '../../support/addresses.js'
import { addressOf, proxyFromEnvironment } from '../../support/proxy.js'
import { Dependency } from '../../tracking/dependencies.js'
import { Cluster, type ClusterOptions } from './cluster.js'
import { Reachability } from './reachability.js'
import type { ClusterLimits, RemoteClusterOptions } from '../api/clusters.js'

/** Its connection, caches and discovery. */
const CLUSTER_BYTES = 256 << 10

/** Another cluster, shared by all who hold it. */
export class RemoteCluster extends Dependency {
  readonly reachability: Reachability

  constructor(
    readonly cluster: Cluster,
    readonly close: () => void,
  ) {
    super(close, { type: 'cluster', name: cluster.client.server })
    this.reachability = new Reachability(cluster.client, cluster.clock, cluster.logger)
  }
}

/** The other clusters that are held now, by client or by the text of their kubeconfig. */
export class RemoteClusters {
  private readonly held = new Map<Client | string, RemoteCluster>()
  private readonly checkIds = new WeakMap<object, number>()
  private readonly rule: AddressCheck
  private lastCheckId = 0
  private stopped = false

  constructor(
    private readonly home: Cluster,
    private readonly options: Pick<ClusterOptions, 'accounts' | 'onTokenRequest'> &
      RemoteClusterOptions &
      Pick<RequestObserver, 'sending'>,
  ) {
    const allow = options.allowAddresses ?? (isOnLoopback(new URL(home.client.server)) ? LOOPBACK : [])
    this.rule = addressRule({ allow }, 'the option clusters.allowAddresses')
  }

  get clusters(): Cluster[] {
    return [...this.held.values()].map(({ cluster }) => cluster)
  }

  get reachable(): Cluster[] {
    return [...this.held.values()].flatMap(({ cluster, reachability }) => (reachability.problem ? [] : cluster))
  }

  /** The caller must hold the result at once. `origin` says where a kubeconfig came from. */
  open(source: Client | string, origin: string, own: ClusterLimits, holder: string): RemoteCluster {
    const { checkAddress, maxReplyBytes } = own
    if (this.stopped) throw new DeputyError('the manager is stopped')
    if (checkAddress && !this.checkIds.has(checkAddress)) this.checkIds.set(checkAddress, ++this.lastCheckId)
    // A connection that passed one check, or none, is never lent to a caller with another.
    const id =
      typeof source === 'string'
        ? `${checkAddress ? this.checkIds.get(checkAddress) : 0} ${maxReplyBytes} ${source}`
        : source
    return ensure(this.held, id, () => {
      const { name, clock, logger, pollIntervalMs, ledger } = this.home
      // A tenant's own server could name any namespace, so whoever first holds a kubeconfig pays for all of it.
      const tenant = typeof source === 'string' ? holder : undefined
      const bytes = CLUSTER_BYTES + (typeof source === 'string' ? 4 * source.length : 0)
      const refusal = ledger.refusalOf(holder, bytes, 'upkeep')
      if (refusal) throw refusal
      const client = typeof source === 'string' ? this.connect(source, origin, own) : source
      const memory = ledger.reserve(holder, bytes, 'upkeep')
      const { accounts, onTokenRequest } = this.options
      const log = logger.child({ cluster: client.server })
      const cluster = new Cluster({
        name,
        client,
        clock,
        logger: log,
        pollIntervalMs,
        ledger,
        tenant,
        accounts,
        onTokenRequest,
      })
      if (client !== source) cluster.client.discovery.charge = (kinds) => memory.resize(bytes + kinds, 'upkeep')
      const observer = { sending: this.options.sending, answered() {} }
      cluster.client.observers.add(observer)
      const remote: RemoteCluster = new RemoteCluster(cluster, () => {
        if (this.held.get(id) !== remote) return
        this.held.delete(id)
        remote.reachability.stop()
        cluster.client.observers.delete(observer)
        cluster.stop()
        memory.end()
        if (client === source) return
        cluster.client.discovery.charge = () => {}
        client.close()
      })
      return remote
    })
  }

  stop(): void {
    this.stopped = true
    for (const remote of this.held.values()) remote.close()
  }

  private connect(untrustedKubeconfig: string, origin: string, own: ClusterLimits): Client {
    const { name: fieldManager, clock } = this.home
    const checks = [this.options.checkAddress, own.checkAddress].filter((check) => check !== undefined)
    const checkAddress = (ip: string): void => [...checks, this.rule].forEach((check) => check(ip))
    const maxReplyBytes = Math.min(this.options.maxReplyBytes ?? Infinity, own.maxReplyBytes ?? Infinity)
    const options = { untrustedKubeconfig, maxReplyBytes, fieldManager, clock }
    try {
      const direct = connect({ ...options, checkAddress })
      const server = new URL(direct.server)
      if (checks.length > 0 || !proxyFromEnvironment(server, process.env)) return direct
      direct.close()
      // The operator's proxy resolves names itself, so only a literal address can be checked.
      const { host } = addressOf(server)
      if (isIP(host)) this.rule(host)
      return connect(options)
    } catch (cause) {
      throw cause instanceof DeputyError ? new ConfigError(`${origin}: ${cause.message}`, { cause }) : cause
    }
  }
}
