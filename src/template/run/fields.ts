import { fail } from '../errors.js'
import { quote } from '../format/quote.js'
import type { ParseOptions } from '../types.js'
import { type Callable, Dict, Int, Struct, type Value, anyType, typeOf } from '../values/value.js'
import { Boxed, type Slot, unbox } from './slots.js'

export type MissingKey = ParseOptions['missingKey']

export function methodOf(receiver: Value, name: string): Callable | undefined {
  return receiver instanceof Struct || receiver instanceof Int ? receiver.method(name) : undefined
}

/** An element of a collection, as a later field lookup must see it. */
export function elementSlot(value: Value, elementType: string): Slot {
  return elementType !== anyType || value === null || value instanceof Dict ? value : new Boxed(value)
}

/** Reads a map key or struct field. `hasArguments` is always a mistake, but which one depends on the receiver. */
export function readField(slot: Slot, name: string, missingKey: MissingKey, hasArguments: boolean): Slot {
  const receiver = unbox(slot)
  if (receiver instanceof Dict) {
    if (hasArguments) fail(`${name} is not a method but has arguments`)
    const value = receiver.entries.get(name)
    if (value !== undefined) return elementSlot(value, receiver.elementType)
    if (missingKey === 'error') fail(`map has no entry for key ${quote(name)}`)
    return missingKey === 'zero' ? receiver.zero : undefined
  }
  if (receiver === undefined)
    return missingKey === 'error' ? fail(`nil data; no entry for key ${quote(name)}`) : undefined
  if (receiver === null) fail(`nil pointer evaluating ${anyType}.${name}`)
  const type = slot instanceof Boxed ? anyType : typeOf(receiver)
  if (!(receiver instanceof Struct) || !receiver.fields.has(name)) fail(`can't evaluate field ${name} in type ${type}`)
  if (receiver.isOpaque) fail(`${name} is an unexported field of struct type ${type}`)
  if (hasArguments) fail(`${name} has arguments but cannot be invoked as function`)
  return receiver.fields.get(name)
}
