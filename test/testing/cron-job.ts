// A CronJob, from its well-known behaviour. Its schedule is "every so many minutes".
import { type Manager, type ReconcileContext, type RunResult, defineResource, hasCode } from 'kube-deputy'
import { Job } from 'kube-deputy/kinds'
import { z } from 'zod'

export const Cron = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Cron',
  spec: z.object({
    everyMinutes: z.int().min(1).default(1),
    suspend: z.boolean().default(false),
    concurrencyPolicy: z.enum(['Allow', 'Forbid']).default('Allow'),
    historyLimit: z.int().default(100),
  }),
  status: z.object({ lastScheduleTime: z.string().optional() }),
})
type Cron = ReturnType<typeof Cron.parse>

const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'job', image: 'job' }] } } as const

/** With `randomNames`, it has the classic bug: a crash after the create starts the same minute's Job again. */
export function addCron(manager: Manager, { randomNames = false } = {}) {
  return manager.controller(Cron, async (cron: Cron, ctx: ReconcileContext<Cron>): Promise<RunResult> => {
    const { namespace, name, creationTimestamp } = cron.metadata
    const { everyMinutes, suspend, concurrencyPolicy, historyLimit } = cron.spec
    const labels = { cron: name }
    const jobs = await ctx.list(Job, { namespace, labels })
    for (const old of jobs.slice(0, Math.max(jobs.length - historyLimit, 0)))
      await ctx.delete(Job, old.metadata, { propagationPolicy: 'Background' })
    if (suspend) return

    const periodMs = everyMinutes * 60_000
    const due = Math.floor(ctx.now().getTime() / periodMs) * periodMs
    const isBlocked = concurrencyPolicy === 'Forbid' && jobs.some(({ status }) => !status?.completionTime)
    if (due > Date.parse(cron.status?.lastScheduleTime ?? creationTimestamp!) && !isBlocked) {
      const named = randomNames ? { generateName: `${name}-` } : { name: `${name}-${due / 60_000}` }
      await ctx
        .create(Job, { metadata: { namespace, labels, ...named }, spec: { template } }, { owner: cron })
        .catch((error) => hasCode(error, 409) || Promise.reject(error))
      await ctx.patchStatus({ lastScheduleTime: new Date(due).toISOString() })
    }
    return { requeueAt: new Date(due + periodMs) }
  })
}
