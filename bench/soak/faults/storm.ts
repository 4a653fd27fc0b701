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
        return this.killLeader(service)
      case 'failover':
        return this.failOver(service, fault)
      case 'account recreated':
      case 'account deleted':
      case 'binding deleted':
      case 'role emptied':
        return this.cutOff(kind, fault)
      default: {
        const running = service.replicas.filter(({ isRunning }) => isRunning)
        const aimedAt = running.find((replica) => (replica !== service.leader) === fault.standby)
        const target = aimedAt ?? running[0] ?? service.veteran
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

  private async killLeader(service: Service): Promise<boolean> {
    // A restart of the API server leaves a while without renewals.
    while (!service.leader) if (!(await this.wait(200))) return false
    const { leader, veteran } = service
    if (leader === veteran && this.sparesVeterans) return false
    this.stage.journal.note(`FAULT kill -9 hits ${leader.name}`)
    await leader.end('SIGKILL')
    return true
  }

  /** Has the veteran lose the Lease, lets the recruit work for a while, and kills it. */
  private async failOver(service: Service, { forMs, variant }: PlannedFault): Promise<false> {
    const { journal } = this.stage
    const isFrozen = variant % 2 === 0
    if (service.leader !== service.recruit) {
      const release = isFrozen ? freeze(service.veteran) : partition(service.veteran)
      while (service.leader !== service.recruit && (await this.wait(200)));
      release()
      journal.note(`FAULT OVER for ${service.veteran.name}`)
      journal.countFault(isFrozen ? 'leader frozen' : 'leader partitioned')
    }
    if ((await this.wait(forMs)) && (await this.killLeader(service))) journal.countFault('kill -9')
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
