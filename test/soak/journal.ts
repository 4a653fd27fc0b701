import { appendFileSync } from 'node:fs'
import { join } from 'node:path'

/** What a run did and saw. Its times match those in the services' logs. */
export class Journal {
  /** What must never happen, even for a moment. */
  readonly violations: string[] = []
  readonly counts = new Map<string, number>()
  readonly faults = new Map<string, number>()

  constructor(readonly directory: string) {}

  note(text: string): void {
    appendFileSync(join(this.directory, 'journal.log'), `${new Date().toISOString()} ${text}\n`)
  }

  say(text: string): void {
    this.note(text)
    console.log(text)
  }

  violation(text: string): void {
    this.note(`VIOLATION ${text}`)
    this.violations.push(text)
  }

  count(what: string, by = 1): void {
    this.counts.set(what, (this.counts.get(what) ?? 0) + by)
  }

  countFault(kind: string): void {
    this.faults.set(kind, (this.faults.get(kind) ?? 0) + 1)
  }
}
