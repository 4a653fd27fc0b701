import {
  CacheLimitError,
  type Client,
  type Clock,
  type Draft,
  hasCode,
  jsonEqual,
  type Kind,
  type RunContext,
  type RunResult,
} from '../../../index.js'
import { keyOf, Policy } from '../api.js'
import { refusalOf } from '../status/root.js'
import { AnsibleJob, type ClusterEvents, PolicyAutomation } from './api.js'
import { decide, violatorsOf, withLaunched } from './decide.js'
import { buildJob, isOwnedBy, ownersWith } from './job.js'
import { type Launch, newLaunch, pendingLaunch, withoutTrigger, withPending } from './launch.js'
import { hasEarlierJob, readJobContext } from './read.js'

export interface AutomationWorld {
  readonly client: Client
  readonly roots: Kind<Policy>
  readonly clock: Clock
}

const MATTERS = {
  rerunIf: (a: Policy, b: Policy): boolean => {
    const facts = (policy: Policy): unknown => [policy.spec.disabled, refusalOf(policy.status), violatorsOf(policy)]
    return !jsonEqual(facts(a), facts(b))
  },
}

/** One evaluation of one automation. Every write is conditional on the version that the last one returned. */
export class Evaluation {
  constructor(
    private automation: PolicyAutomation,
    private readonly ctx: RunContext,
    private readonly world: AutomationWorld,
  ) {}

  async run(): Promise<RunResult> {
    const { ctx, world } = this
    const { metadata, spec } = this.automation
    const policy = await ctx.get(world.roots, { namespace: metadata.namespace, name: spec.policyRef }, MATTERS)
    if (!policy) return ctx.log.info({ policy: spec.policyRef }, 'waiting for the policy of this automation to exist')
    // Its status lists no cluster, which must not pass for their recovery.
    if (refusalOf(policy.status)) throw new CacheLimitError('its policy is not propagated, and says why in its status')
    if (metadata.deletionTimestamp || !(await this.adopt(policy))) return

    await this.resume(policy)
    for (;;) {
      const now = world.clock.now()
      const { launch, events, dueInMs } = decide(this.automation, policy, now)
      if (launch) await this.launch(policy, newLaunch(this.automation, launch, now), events)
      else if (events) await this.writeEvents(events)
      // A manual run says nothing of what the mode calls for.
      if (launch?.trigger !== 'manual') return { requeueAfterMs: dueInMs }
    }
  }

  /** Makes the policy the owner. Resolves to false if the policy is on its way out. */
  private async adopt(policy: Policy): Promise<boolean> {
    const { uid } = policy.metadata
    if (isOwnedBy(this.automation, uid)) return true
    // A deletion that orphans the automation removes the reference, and putting it back would delete the automation.
    const live = await this.ctx.get(Policy, keyOf(policy), { live: true })
    if (live?.metadata.uid !== uid || live.metadata.deletionTimestamp) return false
    const metadata = { ...this.automation.metadata, ownerReferences: ownersWith(this.automation, policy) }
    await this.write({ ...this.automation, metadata })
    return true
  }

  /** Completes a launch that an earlier run recorded. */
  private async resume(policy: Policy): Promise<void> {
    const launch = pendingLaunch(this.automation)
    if (!launch) return
    // The cache may show a record that is gone, and whose job has been deleted since.
    const live = await this.ctx.get(PolicyAutomation, keyOf(this.automation), { live: true })
    if (live?.metadata.uid !== launch.uid) throw new Error('the automation has been deleted')
    this.automation = live
    const current = pendingLaunch(live)
    if (current) await this.complete(current, await this.jobFor(policy, current), live.status?.clustersWithEvent)
  }

  private async launch(policy: Policy, launch: Launch, events: ClusterEvents | undefined): Promise<void> {
    const { ctx, automation } = this
    // If the kind is missing, this holds the run until it is installed.
    await ctx.resource(AnsibleJob)
    const disarmed = withoutTrigger(automation, launch.trigger)
    if (launch.trigger !== 'everyEvent' && (await hasEarlierJob(this.world.client, ctx, automation, launch))) {
      return this.write(disarmed)
    }
    const job = await this.jobFor(policy, launch)
    // A job that would be refused must not use up the trigger, or it would start long after, for stale targets.
    await this.create(job, true)
    await this.write(withPending(disarmed, launch))
    await this.complete(launch, job, events)
  }

  private async complete(launch: Launch, job: Draft<AnsibleJob>, events: ClusterEvents | undefined): Promise<void> {
    const { trigger, targets, time } = launch
    if (await this.create(job, false)) {
      this.ctx.log.info({ job: job.metadata?.name, trigger, targets: targets.length }, 'created an AnsibleJob')
    }
    if (trigger === 'everyEvent') await this.writeEvents(withLaunched(events, targets, time))
    await this.write(withPending(this.automation, undefined))
  }

  private async jobFor(policy: Policy, launch: Launch): Promise<Draft<AnsibleJob>> {
    const context = await readJobContext(this.world.client, this.ctx, this.automation, policy, launch)
    return buildJob(this.automation, policy, launch, context)
  }

  /** Resolves to false if the job exists. */
  private async create(job: Draft<AnsibleJob>, dryRun: boolean): Promise<boolean> {
    try {
      // The CRD is another project's, and a field that its version lacks must not stop the job.
      await this.ctx.create(AnsibleJob, job, { dryRun, fieldValidation: 'Warn' })
      return true
    } catch (error) {
      if (hasCode(error, 409) && error.reason === 'AlreadyExists') return false
      throw error
    }
  }

  private async writeEvents(clustersWithEvent: ClusterEvents): Promise<void> {
    if (jsonEqual(clustersWithEvent, this.automation.status?.clustersWithEvent ?? {})) return
    const status = Object.keys(clustersWithEvent).length > 0 ? { clustersWithEvent } : {}
    await this.write({ ...this.automation, status }, 'status')
  }

  private async write(automation: PolicyAutomation, subresource?: 'status'): Promise<void> {
    this.automation = await this.ctx.update(PolicyAutomation, automation, { subresource })
  }
}
