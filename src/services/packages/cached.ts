import { parseForRun } from '../../core/parse-stored.js'
import type { Informer, Kind, KubeObject, Manager, ReconcileContext, RunResult } from '../../index.js'
import {
  accountBytes,
  isStub,
  REFUSED_RETRY_MS,
  RefusedError,
  type Stub,
  TenantObjects,
  whole,
  wholeForDeletion,
} from '../shared/tenant-objects.js'
import { App, Package, PackageInstall, PackageRepository } from './kinds.js'
import { repositoryOf } from './repository/plan.js'
import type { CommonStatus } from './schemas.js'
import { type Conceal, redacting } from './secrets/context.js'
import { statusFor } from './status.js'

type Reconciled = KubeObject & { readonly status?: CommonStatus | undefined }

/** A stub keeps enough of its status to tell whether that shows the refusal. */
export type Cached<T> = T | Stub<Pick<CommonStatus, 'observedGeneration' | 'usefulErrorMessage'>>
export type CachedPackage = Package | Stub<{ refName: string; version: string; repository: string | undefined }>

/** The kinds that tenants write, within one quota of memory. */
export interface Informers {
  readonly apps: Informer<Cached<App>>
  readonly installs: Informer<Cached<PackageInstall>>
  readonly repositories: Informer<Cached<PackageRepository>>
  /** Indexed by `refName`. */
  readonly packages: Informer<CachedPackage>
}

/** Longer than any key, and short enough that a stub of a Package always has its excerpt. */
const LONGEST_REF = 512

export function declareInformers(manager: Manager, globalNamespace: string, maxBytes: number): Informers {
  const objects = new TenantObjects(manager, maxBytes)
  const watched = manager.cache.namespaces()
  const excerpt = ({ status }: Reconciled): CommonStatus => ({
    observedGeneration: status?.observedGeneration,
    usefulErrorMessage: status?.usefulErrorMessage,
  })
  return {
    apps: objects.informer<App, CommonStatus>(App, {
      excerpt,
      extraBytes: ({ spec }) => accountBytes(spec?.serviceAccountName),
    }),
    installs: objects.informer<PackageInstall, CommonStatus>(PackageInstall, { excerpt }),
    repositories: objects.informer<PackageRepository, CommonStatus>(PackageRepository, { excerpt }),
    packages: objects.informer(Package, {
      namespaces: watched && [...new Set([...watched, globalNamespace])].filter(Boolean),
      excerpt(object: Package) {
        const { spec } = object
        const ref = repositoryOf(object)
        const repository = ref && ref.length <= LONGEST_REF ? ref : undefined
        return { refName: spec?.refName, version: spec?.version, repository }
      },
      indexes: { refName: (item) => (isStub(item) ? item.excerpt : item.spec)?.refName },
    }),
  }
}

/**
 * Gives `reconcile` the whole object, parsed, and a context that redacts. An object that is refused says so in its
 * status, and nothing else is done.
 */
export function unlessRefused<T extends Reconciled>(
  kind: Kind<T>,
  reconcile: (object: T, ctx: ReconcileContext<T>, conceal: Conceal) => Promise<RunResult>,
  onRefused?: (uid: string) => void,
): (cached: Cached<T>, ctx: ReconcileContext<Cached<T>>) => Promise<RunResult> {
  return async (cached, given) => {
    const ctx = given as ReconcileContext<T & Reconciled>
    const { uid, generation, deletionTimestamp } = cached.metadata
    let object: KubeObject
    try {
      object = await (deletionTimestamp ? wholeForDeletion(cached, ctx.signal) : whole(cached, ctx.signal))
    } catch (error) {
      if (!(error instanceof RefusedError)) throw error
      onRefused?.(uid)
      const status = statusFor('ReconcileFailed', generation, error.message)
      const { excerpt } = cached as Stub<CommonStatus>
      if (excerpt?.observedGeneration !== generation || excerpt?.usefulErrorMessage !== status.usefulErrorMessage)
        await (given as ReconcileContext<Reconciled>).patchStatus(status)
      return { requeueAfterMs: REFUSED_RETRY_MS }
    }
    return redacting(reconcile)(parseForRun(kind, object), ctx)
  }
}
