import { backoffMs } from '../../core/backoff.js'
import { retryOnConflict } from '../../core/conflicts.js'
import { createCache } from '../../cache/index.js'
import { ApiError, ConfigError, hasCode, toError } from '../../core/errors.js'
import { keyText } from '../../core/object.js'
import type { CertificateProvider, ProviderContext } from './provider.js'
import {
  clientConfigOf,
  completeWebhook,
  type Configuration,
  converterOf,
  kindOf,
  outdatedWebhooks,
  servedHosts,
} from './registration.js'
import { type Material, isUnrelated, prematureIn, rotate, withFormerAuthorities } from './rotation.js'
import { materialOf, Secret, storeMaterial } from './secret.js'
import type { CertificatePair, SelfIssuedCertificate, WebhookRegistration } from './types.js'

const YEAR_MS = 365 * 86_400_000
const CHECK_MS = 60_000
/** How long the other replicas get to take up a new CA. The write of its bundle wakes them. */
const OVERLAP_MS = 30_000
const FIRST_RETRY_MS = 250
const TRIES_ON_CONFLICT = 5
const NOTABLE_SKEW_MS = 600_000
const SelfSubjectReview = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' }

const base64 = (text: string): string => Buffer.from(text).toString('base64')

/** Keeps the Secret, the registrations and the served pair in step. Replicas agree through resource versions alone. */
class Keeper {
  readonly #source: SelfIssuedCertificate
  readonly #ctx: ProviderContext
  readonly #hosts: readonly string[]
  /** Definitions are applied once, so that two versions in a rolling update do not undo each other in a loop. */
  readonly #applied = new Set<WebhookRegistration>()
  readonly #missing = new Set<WebhookRegistration>()
  #isSkewed = false
  #signer = { key: '', seenAt: 0 }

  constructor(source: SelfIssuedCertificate, ctx: ProviderContext) {
    this.#source = source
    this.#ctx = ctx
    this.#hosts = servedHosts(source)
    if (this.#hosts.length === 0) throw new ConfigError('a self-issued certificate needs `service` or `hosts`')
    if (!((source.lifetimeMs ?? YEAR_MS) >= 60_000)) throw new ConfigError('`lifetimeMs` must be at least 60,000')
    for (const { type, name, webhooks } of source.registrations ?? []) {
      // A route that cannot be registered throws here, at the start.
      if (type !== 'conversion' && webhooks === 'routes') ctx.routes(type)
      if (type === 'conversion' && !ctx.conversionPaths.has(name)) {
        throw new ConfigError(`nothing converts the CRD ${name}; call convert() with its kind before start()`)
      }
    }
  }

  async renew(isPublished: (caBundle: string) => boolean): Promise<Material> {
    const { client, secret: key, lifetimeMs = YEAR_MS } = this.#source
    const { signal, clock, log } = this.#ctx
    return retryOnConflict(async () => {
      const secret = await client.get(Secret, key, { signal })
      const stored = materialOf(secret)
      const published = isPublished(base64(stored.bundle))
      const serverNow = await this.#serverNow()
      if (isUnrelated(stored, this.#hosts, serverNow)) {
        const problem = `the Secret ${keyText(key)} is kept, because it holds a certificate that is not for ${this.#hosts[0]}`
        throw new ConfigError(`${problem}; name another Secret, or empty this one`)
      }
      const next = await rotate(stored, { now: clock.now(), serverNow, lifetimeMs, hosts: this.#hosts, published })
      if (next === stored) return stored
      await storeMaterial(client, key, secret, next, signal)
      log.info({ secret: keyText(key) }, 'stored new certificates')
      const [premature] = prematureIn(stored, serverNow)
      if (premature) {
        const message = 'replaced a certificate that is not valid yet; the clock of whoever issued it is ahead'
        log.warn({ secret: keyText(key), validFrom: premature.validFrom }, message)
      }
      return next
    }, TRIES_ON_CONFLICT)
  }

  /** Everybody may ask for this review, and the server stamps it with its time. Behind a gateway, ours must do. */
  async #serverNow(): Promise<number> {
    const { signal, clock, log } = this.#ctx
    const review = await this.#source.client.create(SelfSubjectReview, {}, { signal }).catch(() => undefined)
    const serverNow = Date.parse(review?.metadata.creationTimestamp ?? '') || clock.now()
    const aheadMs = clock.now() - serverNow
    const isSkewed = Math.abs(aheadMs) > NOTABLE_SKEW_MS
    if (isSkewed && !this.#isSkewed) log.warn({ aheadMs }, "this machine's clock differs from the API server's")
    this.#isSkewed = isSkewed
    return serverNow
  }

  /** One round. A registration that fails holds up neither the others nor the certificate. */
  async sync(port: number, present: (pair: CertificatePair) => void): Promise<void> {
    const { client, registrations = [] } = this.#source
    const { signal } = this.#ctx
    // Read before the Secret: a write that is conditional on this version cannot undo a later bundle.
    const reads = registrations.map((each) => client.get(kindOf(each), { name: each.name }, { signal }))
    const found = await Promise.allSettled(reads)
    const material = await this.renew((caBundle) =>
      found.every((read) => read.status === 'fulfilled' && !outdatedWebhooks(read.value, this.#hosts, caBundle).length),
    )
    const writes = registrations.map(async (each, index) => {
      const stored = await reads[index]
      this.#noteAbsence(each, stored)
      const trusted = { ...material, bundle: this.#bundleFor(stored, material) }
      if (each.type === 'conversion') return this.#publishConversion(each, stored, trusted, port)
      return this.#publish(each, stored, trusted, port)
    })
    await Promise.allSettled(writes)
    present(material)
    await Promise.all(writes)
  }

  /** A Secret that was emptied has lost the CA under which other replicas still serve. That stays trusted, but briefly. */
  #bundleFor(found: Configuration | undefined, { bundle, authorityKey: key }: Material): string {
    const now = this.#ctx.clock.monotonic()
    if (key !== this.#signer.key) this.#signer = { key, seenAt: now }
    if (key === '' || now - this.#signer.seenAt >= OVERLAP_MS) return bundle
    const published = outdatedWebhooks(found, this.#hosts, base64(bundle)).map(({ clientConfig }) =>
      Buffer.from(clientConfig.caBundle ?? '', 'base64').toString(),
    )
    return withFormerAuthorities(bundle, published)
  }

  /** A misspelt name looks like an object that is yet to be installed, so each absence is logged once. */
  #noteAbsence(registration: WebhookRegistration, found: Configuration | undefined): void {
    if (found || registration.webhooks) return void this.#missing.delete(registration)
    if (this.#missing.has(registration)) return
    this.#missing.add(registration)
    const fields = { kind: kindOf(registration).kind, name: registration.name }
    this.#ctx.log.info(fields, 'the registration does not exist, and gets its caBundle when it appears')
  }

  async #publish(
    registration: WebhookRegistration,
    found: Configuration | undefined,
    { bundle, authorityKey }: Material,
    port: number,
  ): Promise<void> {
    const { client } = this.#source
    const { signal } = this.#ctx
    const { name, type, webhooks: given } = registration
    const definitions = given === 'routes' ? this.#ctx.routes(type === 'mutating' ? type : 'validating') : given
    const caBundle = base64(bundle)
    const metadata = { name, resourceVersion: found?.metadata.resourceVersion }
    if (definitions && !(found && this.#applied.has(registration))) {
      const webhooks = definitions.map((definition) => completeWebhook(definition, this.#source, port, caBundle))
      await client.apply(kindOf(registration), { metadata, webhooks }, { force: true, signal })
      this.#applied.add(registration)
      return
    }
    // Whoever issued a foreign certificate also looks after the trust in it.
    if (authorityKey === '' && !(definitions && bundle)) return
    const outdated = outdatedWebhooks(found, this.#hosts, caBundle)
    if (outdated.length === 0) return
    const webhooks = outdated.map((webhook) => ({ name: webhook.name, clientConfig: { caBundle } }))
    await client.patch(kindOf(registration), { name }, { metadata, webhooks }, { type: 'strategic', signal })
  }

  /** Points a CRD here, unless it points at another server. A CRD that is missing is not this server's to create. */
  async #publishConversion(
    registration: WebhookRegistration,
    crd: Configuration | undefined,
    { bundle, authorityKey }: Material,
    port: number,
  ): Promise<void> {
    if (!crd) return
    const { signal, conversionPaths } = this.#ctx
    const { name } = registration
    const converter = converterOf(crd)
    if (converter !== undefined && !this.#hosts.includes(converter)) {
      throw new ConfigError(`the CRD ${name} sends its conversions to ${converter}, not here; change its clientConfig`)
    }
    const caBundle = base64(bundle)
    const isNew = converter === undefined || !this.#applied.has(registration)
    if (!isNew && (authorityKey === '' || outdatedWebhooks(crd, this.#hosts, caBundle).length === 0)) return
    const clientConfig = isNew
      ? { url: null, service: null, ...clientConfigOf(conversionPaths.get(name) ?? '', this.#source, port, caBundle) }
      : { caBundle }
    const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } }
    const patch = { metadata: { resourceVersion: crd.metadata.resourceVersion }, spec: { conversion } }
    await this.#source.client.patch(kindOf(registration), { name }, patch, { signal })
    this.#applied.add(registration)
  }
}

/** Runs `round` now, on each wake and on a timer, never twice at once. */
function repeat(
  round: () => Promise<void>,
  everyMs: number,
  { clock, log, signal }: ProviderContext,
): () => Promise<void> {
  let cancelTimer = (): void => {}
  let failures = 0
  let last = Promise.resolve()
  let queued = false

  async function run(): Promise<void> {
    queued = false
    cancelTimer()
    let waitMs = everyMs
    try {
      if (!signal.aborted) await round()
      failures = 0
    } catch (err) {
      if (!signal.aborted && !hasCode(err, 409)) log.warn({ err }, 'could not update the certificate or its caBundle')
      waitMs = backoffMs({ initialMs: FIRST_RETRY_MS, maxMs: everyMs }, ++failures)
    }
    if (!signal.aborted) cancelTimer = clock.after(waitMs, () => void wake())
  }

  function wake(): Promise<void> {
    if (!queued) last = last.then(run)
    queued = true
    return last
  }

  signal.addEventListener('abort', () => cancelTimer(), { once: true })
  return wake
}

export async function openSelfIssued(
  source: SelfIssuedCertificate,
  ctx: ProviderContext,
): Promise<CertificateProvider> {
  const { client, registrations = [], lifetimeMs = YEAR_MS } = source
  const keeper = new Keeper(source, ctx)
  let served: CertificatePair
  try {
    const { cert, key } = await keeper.renew(() => false)
    served = { cert, key }
  } catch (cause) {
    if (!(cause instanceof ApiError)) throw cause
    const advice = 'its namespace must exist, and this account needs get, create and patch on it'
    const problem = `cannot keep a certificate in the Secret ${keyText(source.secret)}: ${toError(cause).message}`
    throw new ConfigError(`${problem}; ${advice}`, { cause })
  }

  return {
    pair: served,
    async follow(port, present) {
      ctx.signal.throwIfAborted()
      const presentIfNew = ({ cert, key }: CertificatePair): void => {
        if (cert !== served.cert) present((served = { cert, key }))
      }
      const wake = repeat(() => keeper.sync(port, presentIfNew), Math.min(CHECK_MS, lifetimeMs / 100), ctx)
      // A redeployment that empties caBundle must be mended at once: until then, every call fails.
      const cache = createCache({ client, logger: ctx.log, clock: ctx.clock })
      ctx.signal.addEventListener('abort', () => cache.stop(), { once: true })
      for (const registration of registrations) {
        const fields = { 'metadata.name': registration.name }
        cache.informer(kindOf(registration), { fields, metadataOnly: true }).on(() => void wake())
      }
      await wake()
    },
  }
}
