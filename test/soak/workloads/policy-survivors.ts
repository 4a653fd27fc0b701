import { type KubeObject, keyText } from 'kube-deputy'

/** The service's default. */
const WITHDRAWAL_DELAY_MS = 10_000

/** Knows which Policies may go, by key. Any other that disappears, or comes back with another UID, is a loss. */
export class Survivors {
  private uids = new Map<string, string>()
  private readonly excused = new Set<string>()
  /** From just before a replica was first unplaced, until just after it was last placed again. */
  private readonly gaps = new Map<string, { readonly from: number; until: number }>()

  constructor(private readonly now: () => number = () => performance.now()) {}

  /** Before a write that lets it go at once. */
  excuse(key: string): void {
    this.excused.add(key)
  }

  /** Before the write that unplaces it. */
  openGap(key: string): void {
    this.gaps.set(key, { from: this.gaps.get(key)?.from ?? this.now(), until: Infinity })
  }

  /** After the write that places it. */
  closeGap(key: string): void {
    const gap = this.gaps.get(key)
    if (gap) gap.until = Math.min(gap.until, this.now())
  }

  /** Once the service has caught up, it has no reason left to delete what is wanted. */
  caughtUp(wanted: Iterable<string>): void {
    for (const key of wanted) {
      this.excused.delete(key)
      this.gaps.delete(key)
    }
  }

  /** The keys that were lost since the last look. */
  losses(policies: readonly KubeObject[]): string[] {
    const before = this.uids
    this.uids = new Map(policies.map(({ metadata }) => [keyText(metadata), metadata.uid]))
    return [...before].flatMap(([key, uid]) => (this.uids.get(key) === uid || this.mayGo(key) ? [] : key))
  }

  private mayGo(key: string): boolean {
    const gap = this.gaps.get(key)
    return this.excused.has(key) || (!!gap && Math.min(gap.until, this.now()) - gap.from >= WITHDRAWAL_DELAY_MS)
  }
}
