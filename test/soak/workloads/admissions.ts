import { ApiError, type Client, ConnectionError, type Kind, type KubeObject, keyText } from 'kube-deputy'
import { eventually } from 'kube-deputy/testing'
import { TENANTS } from '../tenants.js'
import type { WorkloadContext } from './workload.js'

const START_MS = 240_000
const EXPECTED = 'soak.example.com/expected'
const ADMITTED = 'soak.example.com/admitted'

export interface Admitted<T extends KubeObject> {
  readonly kind: Kind<T>
  readonly plural: string
  /** What the webhook decides, such as `role`. */
  readonly what: string
  /** Empty when the object has none. */
  readonly read: (object: T) => string
}

/** The metadata of an object that carries its own right answer. */
export function expecting(value: string): Record<'labels' | 'annotations', Record<string, string>> {
  return { labels: { [ADMITTED]: 'true' }, annotations: { [EXPECTED]: value } }
}

/** Judges what a webhook lets through. Under faults it may refuse, but what it admits must be right. */
export class Admissions<T extends KubeObject> {
  constructor(
    private readonly context: WorkloadContext,
    private readonly admitted: Admitted<T>,
  ) {}

  /** Until the API server has read the registration, it admits everything unchanged. */
  async awaitWebhook(dryRun: (client: Client) => Promise<T>): Promise<void> {
    const isCalled = async (): Promise<boolean> => this.admitted.read(await this.context.admin.once(dryRun)) !== ''
    await eventually(isCalled, { timeoutMs: START_MS, intervalMs: 250 })
  }

  /** Resolves to the stored object, or to why there may be none. */
  async attempt(write: (client: Client) => Promise<T>): Promise<T | Error> {
    const { admin, journal } = this.context
    try {
      const stored = await admin.once(write)
      journal.count(`${this.admitted.what}s checked`)
      this.judge(stored)
      return stored
    } catch (error) {
      // Just after a restart the server may not yet have read its roles.
      const isRefusal = error instanceof ApiError && (/webhook/.test(error.message) || error.code >= 403)
      if (!isRefusal && !(error instanceof ConnectionError)) throw error
      journal.count(`${this.admitted.what}s refused under a fault`)
      return error
    }
  }

  /** Judges what is stored, which includes writes whose answer was lost, and deletes it. */
  async sweep(): Promise<void> {
    const { admin } = this.context
    for (const stored of await admin.list(this.admitted.kind, { labels: ADMITTED })) this.judge(stored)
    for (const namespace of TENANTS) {
      const path = `/api/v1/namespaces/${namespace}/${this.admitted.plural}`
      await admin.insist((client) => client.request({ method: 'DELETE', path, query: { labelSelector: ADMITTED } }))
    }
  }

  private judge(object: T): void {
    const { journal } = this.context
    const { what, read } = this.admitted
    const [expected, found] = [object.metadata.annotations?.[EXPECTED], read(object)]
    const text = `wrong ${what} on ${keyText(object.metadata)}: expected "${expected}", found "${found}"`
    if (found !== expected && !journal.violations.includes(text)) journal.violation(text)
  }
}

export function refusals(outcomes: readonly unknown[]): string[] {
  return outcomes.flatMap((outcome) => (outcome instanceof Error ? `refused without a fault: ${outcome.message}` : []))
}
