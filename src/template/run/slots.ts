import { Missing, type Value } from '../values/value.js'

/** A value that Go would hold as `interface {}`, which only shows in the wording of errors. */
export class Boxed {
  constructor(readonly value: Value) {}
}

/** What the stack, a variable or dot holds. */
export type Slot = Value | Boxed | Missing

export function unbox(slot: Slot): Value {
  return slot instanceof Boxed || slot instanceof Missing ? slot.value : slot
}
