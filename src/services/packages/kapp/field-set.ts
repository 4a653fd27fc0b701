import { getOrInsert, isRecord, type Steps, valueAt } from '../../../index.js'

/** Fields of one object, as a tree, so that a change costs only the length of its path. */
export class FieldSet {
  #isMember = false
  readonly #children = new Map<Steps[number], FieldSet>()

  constructor(fields: readonly Steps[] = []) {
    for (const steps of fields) this.add(steps)
  }

  add([step, ...rest]: Steps): void {
    if (step === undefined) this.#isMember = true
    else getOrInsert(this.#children, step, () => new FieldSet()).add(rest)
  }

  /** Takes out a field and those within it. Those around it stay. */
  deleteWithin([step, ...rest]: Steps): void {
    if (step === undefined) return
    if (rest.length === 0) this.#children.delete(step)
    else this.#children.get(step)?.deleteWithin(rest)
  }

  /** Takes out the fields around one. If the object is given, each map among them is replaced by its keys. */
  deleteAround([step, ...rest]: Steps, object?: unknown): void {
    if (step === undefined) return
    if (this.#isMember && isRecord(object)) for (const key of Object.keys(object)) this.add([key])
    this.#isMember = false
    this.#children.get(step)?.deleteAround(rest, valueAt(object, [step]))
  }

  /** Leaves all but one field of the object. */
  exclude(steps: Steps, object: unknown): void {
    this.deleteAround(steps, object)
    this.deleteWithin(steps)
  }

  list(prefix: Steps = []): Steps[] {
    const within = [...this.#children].flatMap(([step, child]) => child.list([...prefix, step]))
    return this.#isMember ? [prefix, ...within] : within
  }
}
