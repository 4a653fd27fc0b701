import { type PolicyRule, Role, RoleBinding, ServiceAccount } from 'kube-deputy/kinds'
import type { Admin } from './admin.js'
import { binding } from './rbac.js'
import { dataNamespace, type Tenant } from './tenants.js'

export type Loss = 'account' | 'binding' | 'rules'

/** An account that a controller acts as, with rights in one namespace of its tenant's. */
export class TenantAccount {
  readonly username: string
  private readonly lost = new Set<Loss>(['account', 'binding', 'rules'])
  private last: Promise<unknown> = Promise.resolve()

  constructor(
    private readonly admin: Admin,
    readonly tenant: Tenant,
    readonly name: string,
    private readonly rules: readonly PolicyRule[],
    private readonly rightsIn = dataNamespace(tenant),
  ) {
    this.username = `system:serviceaccount:${tenant}:${name}`
  }

  get isCutOff(): boolean {
    return this.lost.size > 0
  }

  /** Resolves to false when that was already lost. */
  lose(loss: Loss): Promise<boolean> {
    return this.inTurn(async () => !this.lost.has(loss) && this.write(loss, false))
  }

  regain(loss: Loss): Promise<boolean> {
    return this.inTurn(async () => this.lost.has(loss) && this.write(loss, true))
  }

  async regainAll(): Promise<void> {
    for (const loss of this.lost) await this.regain(loss)
  }

  /** Gives the name a new UID, with no pause between the two writes. */
  recreate(): Promise<boolean> {
    return this.inTurn(async () => (await this.write('account', false)) && this.write('account', true))
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.last.then(work)
    this.last = result
    return result
  }

  private async write(part: Loss, present: boolean): Promise<true> {
    const { admin, name } = this
    const account = { namespace: this.tenant, name }
    const role = { namespace: this.rightsIn, name }
    if (part === 'rules') await admin.put(Role, { metadata: role, rules: present ? this.rules : [] })
    else if (part === 'binding' && present)
      await admin.put(RoleBinding, binding(role, [{ kind: 'ServiceAccount', ...account }]))
    else if (part === 'binding') await admin.remove(RoleBinding, role)
    else if (present) await admin.put(ServiceAccount, { metadata: account })
    else await admin.remove(ServiceAccount, account)
    if (present) this.lost.delete(part)
    else this.lost.add(part)
    return true
  }
}
