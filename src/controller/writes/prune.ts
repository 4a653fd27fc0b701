import type { Child } from '../../cache/index.js'
import { isAloneOrConsents } from '../../core/consent.js'
import { type Proof, type Verdict, decideDeletion, isContainer } from '../../core/deletion.js'
import { ensure } from '../../core/maps.js'
import { type Kind, type KubeObject, keyText, kindText, objectId } from '../../core/object.js'
import type { Author, Execution } from '../runs/execution.js'
import type { WriteLog } from '../runs/write-log.js'

/** Who prunes. */
interface Pruner {
  readonly author: Author
  /** The earlier field managers, and names of the controller, whose children are now this author's. */
  readonly takeOver: ReadonlySet<string>
  /** Every field manager of this process. */
  readonly siblings: ReadonlySet<string>
}

/** Absent for a child that is plainly not this author's to prune, and of which nothing need be said. */
function proveOurs({ appliers = [], appliedBy }: Child, { author, takeOver, siblings }: Pruner): Proof | undefined {
  const others = appliers.filter((manager) => manager !== author.fieldManager && !takeOver.has(manager))
  if (others.length === appliers.length && others.every((manager) => siblings.has(manager))) return undefined
  if (appliedBy !== undefined && appliedBy !== author.name && author.hasSibling(appliedBy)) return undefined
  const remedy = "if that was this controller's name, list it in the controller's option takeOver"
  if (others.length > 0) return `the field manager ${JSON.stringify(others[0])} has applied it; ${remedy}`
  if (appliedBy === undefined)
    return !author.sharesFieldManager || 'it does not say which of the controllers that share its field manager made it'
  return (
    appliedBy === author.name ||
    takeOver.has(appliedBy) ||
    `the controller ${JSON.stringify(appliedBy)} has applied it; ${remedy}`
  )
}

/**
 * For a child that the present run has not asked for. Absent where it does not concern this author. A deletion names
 * the version, since the child may have been released or given to another owner a moment ago.
 */
function decidePrune(child: Child, pruner: Pruner): Verdict | undefined {
  const ours = child.deleting ? undefined : proveOurs(child, pruner)
  if (ours === undefined) return undefined
  // Whoever prunes claims by name means their data too. What is in a container may be anybody's.
  const alone = !isContainer(child) || isAloneOrConsents(child)
  return decideDeletion(child.metadata, { ours, unwanted: true, alone })
}

/** An apply has claimed the children of a kind from earlier field managers. */
export function noteTakeOver(log: WriteLog, kind: Kind<KubeObject>, managers: readonly string[]): void {
  const known = ensure((log.takenOver ??= new Map()), kindText(kind), () => new Set<string>())
  for (const manager of managers) known.add(manager)
}

/** The children of one kind to delete. Those that are kept in doubt are noted in the log. */
export function prunable(
  kind: Kind<KubeObject>,
  children: readonly Child[],
  { author, cluster, writeLog }: Execution,
): { readonly child: Child; readonly preconditions: Extract<Verdict, { type: 'delete' }>['preconditions'] }[] {
  const takeOver = new Set([...author.takeOver, ...(writeLog.takenOver?.get(kindText(kind)) ?? [])])
  const pruner = { author, takeOver, siblings: cluster.fieldManagers }
  const kept = (writeLog.kept ??= new Map())
  return children.flatMap((child) => {
    const { metadata } = child
    const verdict = writeLog.wanted.has(objectId(child, metadata)) ? undefined : decidePrune(child, pruner)
    if (verdict?.type === 'keep')
      kept.set(metadata.uid, `${child.kind} ${keyText(metadata)} is kept and not pruned, because ${verdict.reason}`)
    return verdict?.type === 'delete' ? { child, preconditions: verdict.preconditions } : []
  })
}
