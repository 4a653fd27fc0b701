import { isDeepStrictEqual } from 'node:util'
import { ApiError, type ReconcileContext } from '../../../index.js'
import type { PackageRepository } from '../kinds.js'
import type { Manifest } from '../render/manifests.js'
import { commonStatus } from '../schemas.js'
import { replaceStatus } from '../status.js'
import { PENDING, type Phase } from '../sync/phase.js'
import type { Render } from '../sync/render.js'

type Status = NonNullable<PackageRepository['status']>

export interface RepositorySync {
  /** The digest of the inputs that it was rendered from. */
  readonly inputs: string
  readonly entries: readonly Manifest[]
}

/** What is remembered of a repository between reconciles. Losing it costs one sync, and nothing else. */
export interface RepositoryMemory {
  /** As last read or written. */
  status: Status
  /** What writes without a reply may have put in the status, though the cache does not show it yet. */
  unanswered?: Status | undefined
  phase: Phase<RepositorySync>
  render: Render | undefined
  /** Set while the CRD is that of a release whose repositories had only a condition. */
  hasOldCrd: boolean
}

/** What was known is dropped if another replica has synced meanwhile, and may have stored something newer. */
export function recall(known: RepositoryMemory | undefined, { status = {} }: PackageRepository): RepositoryMemory {
  if (known?.hasOldCrd && !status.fetch) return known
  if (known && known.status.fetch?.startedAt === status.fetch?.startedAt) return Object.assign(known, { status })
  return { status, phase: PENDING, render: undefined, hasOldCrd: false }
}

/** Merges fields into the status, and writes it if that changes it. `undefined` removes a field. */
export async function report(
  { ctx, memory }: { readonly ctx: ReconcileContext<PackageRepository>; readonly memory: RepositoryMemory },
  fields: Status,
): Promise<void> {
  const status = JSON.parse(JSON.stringify({ ...memory.status, ...fields })) as Status
  const { unanswered } = memory
  if (!unanswered && isDeepStrictEqual(status, memory.status)) return
  memory.unanswered = { ...unanswered, ...status }
  try {
    await replaceStatus(ctx, { ...memory.status, ...unanswered }, status)
    if (status.fetch) memory.hasOldCrd = false
  } catch (error) {
    if (!(error instanceof ApiError && error.message.includes('not declared in schema'))) throw error
    if (!memory.hasOldCrd) ctx.log.warn({}, 'the CRD cannot store the whole status; apply "deputy crds packages"')
    memory.hasOldCrd = true
    await ctx.applyStatus(commonStatus.parse(status))
  }
  memory.unanswered = undefined
  memory.status = status
}
