import { setTimeout as sleep } from 'node:timers/promises'
import type { Replica } from '../fleet/replica.js'
import type { Service } from '../fleet/service.js'
import type { Stage } from '../stage.js'
import type { Loss } from '../tenant-account.js'
import type { Workload } from '../workloads/workload.js'
import { NETWORK_FAULTS } from './network.js'
import type { PlannedFault, Round, TenantFault } from './plan.js'

const LOSSES: Readonly<Record<Exclude<TenantFault, 'account recreated'>, Loss>> = {
  'account deleted': 'account',
  'binding deleted': 'binding',
  'role emptied': 'rules',
}

/** Work is under way by the time that the API server is killed. */
const LEAD_IN_MS = 1000
const PAST_LEASE_MS = 22_000

/** One round's faults and churn. When it ends the network is whole again, but a tenant may still be cut off. */
export class Storm {
  private readonly calm = new AbortController()

  constructor(
    private readonly stage: Stage,
    /** Whether `kill -9` passes over each controller's veteran. */
    private readonly sparesVeterans: boolean,
  ) {}

  async run(round: Round): Promise<void> {
    const churn = Object.values(this.stage.workloads).map((workload) => this.churn(workload))
    const work = [...churn, this.rage(round)]
    try {
      await Promise.all(work)
    } finally {
      this.calm.abort()
      await Promise.allSettled(work)
    }
  }

  private async rage({ restart, stormMs, faults }: Round): Promise<void> {
    const { admin, journal } = this.stage
    if (restart && (await this.wait(LEAD_IN_MS))) {
      journal.note(`FAULT API server restart ${JSON.stringify(restart)}`)
      await admin.restartApiServer(restart)
      journal.countFault(restart.compact ? 'API server restart, with compaction' : 'API server restart')
    }
    const end = this.wait(stormMs).then(() => this.calm.abort())
    await Promise.all([end, ...faults.map((fault) => this.schedule(fault))])
  }

  /** Resolves to false when the storm ends first. */
  private wait(ms: number): Promise<boolean> {
    return sleep(ms, true, { signal: AbortSignal.any([this.calm.signal]) }).catch(() => false)
  }

  private async churn(workload: Workload): Promise<void> {
    do {
      await workload.step()
      this.stage.journal.count('steps of churn')
    } while (await this.wait(workload.pauseMs))
  }

  private async schedule(fault: PlannedFault): Promise<void> {
    if (!(await this.wait(fault.atMs))) return
    const { journal } = this.stage
    journal.note(`FAULT ${JSON.stringify(fault)}`)
    if (await this.inject(fault)) journal.countFault(fault.kind)
    journal.note(`FAULT OVER ${fault.kind}, ${fault.service}`)
  }

  /** Resolves to whether it had any effect. */
  private async inject(fault: PlannedFault): Promise<boolean> {
    const { kind, forMs, variant } = fault
    const service = this.stage.services[fault.service]
    switch (kind) {
      case 'own rights revoked':
        await service.setRights(false)
        await this.wait(forMs)
        await service.setRights(true)
        return true
      case 'kill -9':
        return this.kill(service, fault)
      case 'failover':
        return this.failOver(service, fault)
      case 'account recreated':
      case 'account deleted':
      case 'binding deleted':
      case 'role emptied':
        return this.cutOff(kind, fault)
      default: {
        const running = service.replicas.filter(({ isRunning }) => isRunning)
        const target = running[fault.replica % running.length] ?? service.veteran
        // A 401 makes a client mint again, which would hide whether tokens are renewed in time.
        if (kind === '401 or 5xx' && target === this.stage.services.owners.veteran) return false
        this.stage.journal.note(`FAULT ${kind} hits ${target.name}`)
        const undo = NETWORK_FAULTS[kind](target.proxy, variant)
        await this.wait(forMs)
        return undo()
      }
    }
  }

  private async cutOff(kind: TenantFault, { service, tenant, forMs }: PlannedFault): Promise<boolean> {
    const account = this.stage.workloads[service].accounts.find((candidate) => candidate.tenant === tenant)
    if (!account) return false
    if (kind === 'account recreated') return account.recreate()
    const lost = await account.lose(LOSSES[kind])
    if (await this.wait(forMs)) await account.regain(LOSSES[kind])
    return lost
  }

  private async kill({ replicas, recruits }: Service, { replica }: PlannedFault): Promise<boolean> {
    const members = (): Replica[] => (this.sparesVeterans ? recruits : replicas).filter(({ isMember }) => isMember)
    // A restart of the API server leaves a while without renewals.
    while (members().length === 0) if (!(await this.wait(200))) return false
    const victim = members()[replica % members().length] as Replica
    this.stage.journal.note(`FAULT kill -9 hits ${victim.name}`)
    await victim.end('SIGKILL')
    return true
  }

  /** Has the veteran lose its shards to the others, lets it come back, and kills one of them. */
  private async failOver(service: Service, fault: PlannedFault): Promise<false> {
    const { journal } = this.stage
    const isFrozen = fault.variant % 2 === 0
    const release = isFrozen ? freeze(service.veteran) : partition(service.veteran)
    await this.wait(PAST_LEASE_MS)
    release()
    journal.note(`FAULT OVER for ${service.veteran.name}`)
    journal.countFault(isFrozen ? 'replica frozen past its Lease' : 'replica partitioned past its Lease')
    if ((await this.wait(fault.forMs)) && (await this.kill(service, fault))) journal.countFault('kill -9')
    // Its parts have been counted.
    return false
  }
}

function freeze(replica: Replica): () => void {
  replica.signal('SIGSTOP')
  return () => replica.signal('SIGCONT')
}

function partition({ proxy }: Replica): () => void {
  const fault = proxy.blackHole()
  return () => fault.undo()
}
