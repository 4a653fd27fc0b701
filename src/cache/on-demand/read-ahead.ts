import { parseExactly, stringifyExactly } from '../../core/exact-numbers.js'
import { ensure } from '../../core/maps.js'
import type { Kind, KubeObject, ObjectKey } from '../../core/object.js'
import type { Environment } from '../environment.js'

interface Namespace {
  /** The names that were asked for in this burst. */
  asked: number
  /** By name, as text, which is several times smaller than the object. */
  readonly texts: Map<string, string>
  listing?: Promise<void>
  /** Whether a name was asked for since the last sweep. */
  isBusy: boolean
}

const LEAST_ASKED = 4
const FORGET_MS = 10_000
/** For the whole process, since every account has caches of its own. */
const MAX_CHARACTERS = 16 << 20

let characters = 0

/** Whether so many of a namespace's objects are wanted that one list of them all is the smaller cost. */
export function isWorthListing({ kind }: Kind, asked: number, total: number): boolean {
  // Secrets that nobody wants should not pass through the process to save a few requests.
  return asked >= LEAST_ASKED && total <= asked * (kind === 'Secret' ? 2 : 32)
}

/**
 * After a start, runs ask for their names one by one. Once many in a namespace have been asked for, this lists the
 * namespace, and keeps the objects until each is asked for or the burst has ended.
 */
export class ReadAhead {
  private readonly namespaces = new Map<string | undefined, Namespace>()
  private cancel: (() => void) | undefined

  constructor(
    private readonly kind: Kind,
    private readonly metadataOnly: boolean | undefined,
    private readonly environment: Environment,
    private readonly signal: AbortSignal,
  ) {
    signal.addEventListener('abort', () => this.sweep(true))
  }

  /** The object as it was listed, which may be out of date. `count` tells how many objects its namespace has. */
  async take({ namespace, name }: ObjectKey, count: () => number): Promise<KubeObject | undefined> {
    const known = ensure(this.namespaces, namespace, (): Namespace => ({ asked: 0, texts: new Map(), isBusy: true }))
    known.isBusy = true
    this.cancel ??= this.environment.clock.after(FORGET_MS, () => this.sweep())
    if (!known.listing && ++known.asked >= LEAST_ASKED && isWorthListing(this.kind, known.asked, count()))
      known.listing = this.list(namespace, known)
    await known.listing
    const text = known.texts.get(name)
    if (text === undefined) return undefined
    known.texts.delete(name)
    characters -= text.length
    return parseExactly(text) as KubeObject
  }

  private async list(namespace: string | undefined, known: Namespace): Promise<void> {
    const { kind, metadataOnly, signal } = this
    const keep = (object: KubeObject): void => {
      const text = stringifyExactly(object)
      if (characters + text.length > MAX_CHARACTERS || this.namespaces.get(namespace) !== known) throw new RangeError()
      characters += text.length
      known.texts.set(object.metadata.name, text)
    }
    // Whatever it does not bring is fetched by name, which reports its own errors.
    await this.environment.client.scan(kind, { namespace, metadataOnly, signal }, keep).catch(() => {})
  }

  private sweep(all = false): void {
    for (const [name, known] of this.namespaces) {
      if (all || !known.isBusy) {
        for (const text of known.texts.values()) characters -= text.length
        known.texts.clear()
        this.namespaces.delete(name)
      }
      known.isBusy = false
    }
    this.cancel?.()
    this.cancel = this.namespaces.size ? this.environment.clock.after(FORGET_MS, () => this.sweep()) : undefined
  }
}
