import { randomBytes } from 'node:crypto'
import { type Manager, type ReconcileContext, type RunResult, TerminalError } from 'kube-deputy'
import { ConfigMap, Secret, Service, StatefulSet } from 'kube-deputy/kinds'
import type { Buckets } from './buckets.js'
import { Database } from './database.js'
import { isRolledOut, LABEL, serviceOf, statefulSetOf } from './workload.js'

type Context = ReconcileContext<Database>

const HOUR_MS = 3_600_000

/** It follows from the object, so a crash before the status is written cannot lose the bucket. */
const bucketOf = ({ metadata }: Database): string => `database-${metadata.uid}`

export function addDatabaseController(manager: Manager, buckets: Buckets): void {
  async function reconcile(db: Database, ctx: Context): Promise<RunResult> {
    const { namespace, name } = db.metadata
    const { configMapName, replicas } = db.spec
    await buckets.create(bucketOf(db))
    await ctx.patchStatus({ bucket: bucketOf(db), selector: `${LABEL}=${name}` })

    // Reading it is enough: this runs again when the ConfigMap appears or changes.
    const config = configMapName ? await ctx.get(ConfigMap, { namespace, name: configMapName }) : undefined
    if (configMapName && !config) throw new TerminalError(`the ConfigMap ${configMapName} does not exist`)

    // Whoever writes a Database must not take over what others have made under the same name.
    const owned = { owner: db, adopt: false }
    const newPassword = (): object => ({ stringData: { password: randomBytes(24).toString('base64url') } })
    await ctx.ensure(Secret, { namespace, name }, newPassword, owned)
    await ctx.apply(Service, serviceOf(db), owned)
    const set = await ctx.apply(StatefulSet, statefulSetOf(db, config), owned)
    await ctx.patchStatus({ replicas: set.status?.replicas ?? 0 })

    if (replicas > 0 && isRolledOut(set)) return backUpIfDue(db, ctx)
    ctx.setCondition({ type: 'Ready', status: 'False', reason: replicas > 0 ? 'RollingOut' : 'ScaledToZero' })
  }

  async function backUpIfDue(db: Database, ctx: Context): Promise<RunResult> {
    const { metadata, spec, status } = db
    if (!spec.backup) return
    const periodMs = spec.backup.everyHours * HOUR_MS
    const now = ctx.now()
    const due = new Date(status?.lastBackup ? Date.parse(status.lastBackup) + periodMs : now)
    if (due > now) return { ready: true, requeueAt: due }

    const pod = { namespace: metadata.namespace, name: `${metadata.name}-0` }
    // Named after the start of its period, so that a second try replaces the first.
    const name = `${Date.parse(status?.lastBackup ?? metadata.creationTimestamp ?? '')}.sql`
    await buckets.upload(bucketOf(db), name, (onStdout) =>
      ctx.exec(pod, ['pg_dumpall', '--username', 'postgres'], { container: 'db', onStdout }),
    )
    await ctx.patchStatus({ lastBackup: now.toISOString() })
    return { ready: true, requeueAt: new Date(now.getTime() + periodMs) }
  }

  manager.controller(Database, reconcile, {
    concurrency: 4,
    reportErrors: 'Ready',
    finalizer: { name: 'example.com/bucket', cleanup: (db) => buckets.delete(bucketOf(db)) },
  })
}
