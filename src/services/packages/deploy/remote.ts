import {
  type Cache,
  type Client,
  type Clock,
  connect,
  createCache,
  type Informer,
  type Logger,
  type Reader,
} from '../../../index.js'
import { Secret } from '../../../kinds/index.js'
import { about, PackageError } from '../errors.js'
import type { AppSpec } from '../schemas.js'
import type { AddressCheck } from '../source/addresses.js'
import { kindOf, type ObjectRef } from './objects.js'
import { FIELD_MANAGER, OWNER_LABEL, type Owner } from './ownership.js'
import { requestsAs, type Target } from './target.js'

type SecretRef = NonNullable<NonNullable<AppSpec['cluster']>['kubeconfigSecretRef']>

/** The kubeconfig that an App or PackageInstall deploys with. An account wins when both are named. */
export function kubeconfigRef({ serviceAccountName, cluster }: AppSpec): SecretRef | undefined {
  return serviceAccountName ? undefined : cluster?.kubeconfigSecretRef
}

export async function readKubeconfig(reader: Reader, namespace: string, ref: SecretRef): Promise<string> {
  const key = ref.key || 'value'
  const secret = await reader.get(Secret, { namespace, name: ref.name })
  if (!secret) throw new PackageError(`the kubeconfig Secret ${namespace}/${ref.name} does not exist`)
  const encoded = secret.data?.[key]
  if (!encoded) throw new PackageError(`the kubeconfig Secret ${namespace}/${ref.name} has no key "${key}"`)
  return Buffer.from(encoded, 'base64').toString()
}

export function connectRemote(kubeconfig: string, checkAddress: AddressCheck): Promise<Client> {
  return about('the kubeconfig Secret', () =>
    connect({ untrustedKubeconfig: kubeconfig, checkAddress, fieldManager: FIELD_MANAGER }),
  )
}

/** The manager slows down a fight only over what its own caches watch. */
const REST_AFTER_REPAIR_MS = 10_000

/** A connection to another cluster, kept between reconciles so that drift there is noticed too. */
export class RemoteCluster {
  readonly kubeconfig: string
  readonly #client: Client
  readonly #cache: Cache
  readonly #trigger: () => void
  readonly #informers = new Map<string, Informer>()
  #followed = new Set<string>()
  #rest: { readonly cancel: () => void; missedChange: boolean } | undefined

  constructor(kubeconfig: string, client: Client, owner: Owner, logger: Logger, trigger: () => void) {
    this.kubeconfig = kubeconfig
    this.#client = client
    this.#cache = createCache({ client, logger, labels: { [OWNER_LABEL]: owner.label } })
    this.#trigger = trigger
  }

  /** Holds back the changes that follow a repair for a while, in case they are the next blow of a fight. */
  rest(clock: Clock): void {
    const end = (): void => {
      const missedChange = this.#rest?.missedChange
      this.#rest = undefined
      if (missedChange) this.#trigger()
    }
    this.#rest ??= { cancel: clock.after(REST_AFTER_REPAIR_MS, end), missedChange: false }
  }

  readonly #onChange = (): void => {
    if (this.#rest) this.#rest.missedChange = true
    else this.#trigger()
  }

  /** Starts a reconcile, and ends the watches that the one before had no use for. */
  target(signal: AbortSignal): Target {
    for (const [key, informer] of this.#informers) {
      if (this.#followed.has(key)) continue
      informer.stop()
      this.#informers.delete(key)
    }
    this.#followed = new Set()
    const requests = requestsAs(this.#client, signal)
    return {
      ...requests,
      account: undefined,
      discovery: this.#client,
      follow: async (ref) => {
        const object = await requests.read(ref)
        this.#watch(ref)
        return object
      },
    }
  }

  #watch(ref: ObjectRef): void {
    const key = `${ref.apiVersion} ${ref.kind} ${ref.namespace ?? ''}`
    this.#followed.add(key)
    if (this.#informers.has(key)) return
    const namespaces = ref.namespace ? [ref.namespace] : undefined
    const informer = this.#cache.informer(kindOf(ref), { metadataOnly: true, namespaces })
    this.#informers.set(key, informer)
    informer.on(this.#onChange)
    // Something may have been deleted between the read and the start of the watch.
    informer.synced().then(this.#onChange, () => {})
  }

  close(): void {
    this.#rest?.cancel()
    this.#cache.stop()
    this.#client.close()
  }
}
