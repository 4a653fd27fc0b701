import { type Ledger, Reservation } from '../../tenancy/index.js'

/** What a program keeps for one key between its runs, and what that is charged at. */
export class KeyState {
  readonly memory: Reservation
  private slot: { readonly value: unknown } | undefined

  constructor(
    ledger: Ledger,
    tenant: string,
    /** Of the key's object. Its namesake starts afresh. */
    readonly uid: string | undefined,
  ) {
    this.memory = new Reservation(ledger, tenant)
  }

  get<T>(init: () => T): T {
    return (this.slot ??= { value: init() }).value as T
  }

  end(): void {
    this.memory.end()
    ;(this.slot?.value as Partial<Disposable> | undefined)?.[Symbol.dispose]?.()
  }
}
