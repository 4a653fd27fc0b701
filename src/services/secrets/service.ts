import { Gauge } from 'prom-client'
import type { Informer, Manager, Reconcile } from '../../index.js'
import { Secret } from '../../kinds/index.js'
import { reconcileCertificate } from './generate/certificate.js'
import { reconcileRsaKey, reconcileSshKey } from './generate/keys.js'
import { reconcilePassword } from './generate/password.js'
import * as kinds from './kinds.js'
import { reconcileExport } from './share/export.js'
import { reconcileImport } from './share/import.js'
import { EVERYBODY, isBroad, targetsOf } from './share/offer.js'
import { PLACEHOLDER, reconcilePlaceholder } from './share/placeholder.js'
import { failed } from './status.js'
import { reconcileTemplate } from './template.js'

export const MANAGER_NAME = 'deputy-secrets'

export interface SecretsOptions {
  /** The namespaces whose logins reach placeholders through `*` or a selector. `*` is all. Default: none. */
  readonly loginNamespaces?: readonly string[] | undefined
  /** How many objects of each kind are worked on at once. Default 4. */
  readonly concurrency?: number | undefined
}

/** Slows two templates that feed each other, and gathers a burst of changes into few writes. */
const COOLDOWN_MS = 100
/** A certificate may be about to expire. */
const BACKOFF = { initialMs: 50, maxMs: 60_000 }

export function addSecrets(manager: Manager, { loginNamespaces = [], concurrency = 4 }: SecretsOptions = {}): void {
  const { cache } = manager
  const isTrusted = (namespace: string): boolean =>
    [namespace, EVERYBODY].some((name) => loginNamespaces.includes(name))
  const exports = cache.informer(kinds.SecretExport, {
    indexes: {
      to(source) {
        const { namespace = '' } = source.metadata
        const named = targetsOf(source).filter((name) => name !== EVERYBODY)
        return isBroad(source) ? [...named, isTrusted(namespace) ? EVERYBODY : namespace] : named
      },
    },
  })
  const queue = { concurrency, cooldownMs: COOLDOWN_MS, backoff: BACKOFF }
  const informers: Informer<kinds.Reconciled>[] = []

  function add<Spec>(
    informer: Informer<kinds.Reconciled<Spec>>,
    reconcile: Reconcile<kinds.Reconciled<Spec>>,
    stale?: object,
  ): void {
    informers.push(informer)
    manager.controller(informer, reconcile, {
      ...queue,
      fieldManager: `${MANAGER_NAME}-${informer.kind.toLowerCase()}`,
      filter: ({ metadata }) => !metadata.deletionTimestamp,
      failureStatus: (object, message) => ({ ...failed(object, message), ...stale }),
    })
  }
  add(cache.informer(kinds.SecretTemplate), reconcileTemplate)
  add(exports, (source, ctx) => reconcileExport(source, ctx, isTrusted), { observedSecretResourceVersion: null })
  add(cache.informer(kinds.SecretImport), (object, ctx) => reconcileImport(object, ctx, exports))
  add(cache.informer(kinds.Password), reconcilePassword)
  add(cache.informer(kinds.RSAKey), reconcileRsaKey)
  add(cache.informer(kinds.SSHKey), reconcileSshKey)
  add(cache.informer(kinds.Certificate), reconcileCertificate)

  // No selector finds an annotation. The others are not kept, since kubectl copies a Secret's data into one.
  const secrets = cache.informer(Secret, {
    metadataOnly: true,
    transform: ({ metadata }) => ({
      isPlaceholder: metadata.annotations?.[PLACEHOLDER] !== undefined && !metadata.deletionTimestamp,
    }),
  })
  manager.controller(secrets, (secret, ctx) => reconcilePlaceholder(secret, ctx, { exports, isTrusted }), {
    ...queue,
    name: 'placeholder',
    fieldManager: `${MANAGER_NAME}-placeholder`,
    filter: ({ isPlaceholder }) => isPlaceholder,
    // The run holds the whole Secret.
    rerunIf: () => false,
  })
  countFailures(manager, informers)
}

function countFailures({ registry }: Manager, informers: readonly Informer<kinds.Reconciled>[]): void {
  const gauge: Gauge<'kind'> = new Gauge({
    name: 'deputy_secrets_failing',
    help: 'Objects whose condition is ReconcileFailed',
    labelNames: ['kind'],
    registers: [registry],
    collect() {
      for (const informer of informers) {
        const failing = informer
          .peekAll()
          .filter(
            ({ metadata, status }) =>
              status?.conditions?.[0]?.type === 'ReconcileFailed' && !informer.refusalOf(metadata),
          )
        gauge.set({ kind: informer.kind }, failing.length + informer.refusals().length)
      }
    },
  })
}
