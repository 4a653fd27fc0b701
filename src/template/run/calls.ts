// Go's rules for calling a function: how many arguments, of which types, and how its failure is worded.
import { bytesPerStep, checkBytes } from '../budget.js'
import { Failure, fail } from '../errors.js'
import { type Literal, type Located, describe } from '../syntax/nodes.js'
import { encode } from '../values/bytes.js'
import { listType, mapType } from '../values/signature.js'
import { type Callable, Dict, Int, List, Missing, type Value, anyType, isNothing, typeOf } from '../values/value.js'
import { Duration } from '../time/duration.js'
import type { Machine } from './machine.js'
import type { PendingCall } from './pending-call.js'
import { refuse } from './missing.js'
import { unbox } from './slots.js'

export function checkArity(name: string, { params, rest }: Callable, written: number, isPiped: boolean): void {
  const count = written + Number(isPiped)
  if (rest ? count >= params.length : count === params.length) return
  const wanted = rest ? `at least ${params.length} got ${written}` : `${params.length} got ${count}`
  fail(`wrong number of args for ${name}: want ${wanted}`)
}

export function currentCall(machine: Machine): PendingCall {
  return machine.calls[machine.calls.length - 1] as PendingCall
}

export function nextParameter({ callable, args }: PendingCall): string {
  return callable.params[args.length] ?? callable.rest ?? anyType
}

function nilOf(type: string): Value {
  return type === mapType ? new Dict(null) : type === listType ? new List(null) : undefined
}

export function addArgument(call: PendingCall, given: Value | Missing): void {
  const type = nextParameter(call)
  if (given instanceof Missing) {
    if (isNothing(given.value) && type !== anyType && !nilOf(type)) refuse(given.reason)
    ;(call.missing ??= new Map()).set(call.args.length, given)
  }
  call.args.push(checkArgument(unbox(given), type))
}

function checkArgument(value: Value, type: string): Value {
  if (type === anyType) return value ?? null
  if (value === undefined) return nilOf(type) ?? fail(`invalid value; expected ${type}`)
  const actual = value === null ? anyType : typeOf(value)
  return actual === type ? value : fail(`wrong type for value; expected ${type}; got ${actual}`)
}

/** A literal has no type of its own until it is given to a parameter. */
export function literalAs(literal: Literal, type: string): Value {
  if (literal.kind === 'nil') return type === anyType ? null : (nilOf(type) ?? fail(`cannot assign nil to ${type}`))
  const expected = (what: string): never => fail(`expected ${what}; found ${describe(literal)}`)
  const numeral = literal.kind === 'number' ? literal.value : undefined
  switch (type) {
    case anyType:
      return literal.kind === 'number'
        ? (literal.value.natural ?? fail(`${literal.text} overflows int`))
        : literal.value
    case 'string':
    case 'bool':
      return literal.kind === type ? literal.value : expected(type)
    case 'float64':
      return numeral?.float ?? expected('float')
    case 'int':
      return new Int(numeral?.integer ?? expected('integer'))
    case 'time.Duration':
      return new Duration(numeral?.integer ?? expected('integer'))
    case 'uint32':
      if (numeral?.integer === undefined || numeral.integer < 0n) return expected('unsigned integer')
      return new Int(BigInt.asUintN(32, numeral.integer), type)
    default:
      return fail(`can't handle ${describe(literal)} for arg of type ${type}`)
  }
}

/** Runs a call whose arguments are ready, and pushes its result. */
export function finishCall(machine: Machine, call: PendingCall, node: Located): void | Promise<() => void> {
  const { callable, args } = call
  const { budget, sensitivity } = machine
  /** The call as it is written names a literal key, and no value. */
  const word = (reason: string): string => (sensitivity.current ? `${describe(node)} finds no usable value` : reason)
  const accept = (result: Value | Missing): void => {
    const value = unbox(result)
    const slot = machine.missing ? machine.missing.result(call, result, word) : value
    if (typeof value === 'string' && !callable.isCheap) {
      checkBytes(value.length)
      budget.spend(value.length / bytesPerStep)
    }
    if (callable.mutates) sensitivity.wrote(args[0])
    if (callable.isSensitive?.(args) || call.followsSensitive) sensitivity.current = true
    machine.stack.push(slot)
  }
  const blame = (error: unknown): never => {
    machine.at = node
    const prefix = `error calling ${call.name}: `
    const failure = failureOf(error, prefix)
    if (failure.limit) throw failure
    const message = sensitivity.current
      ? `${prefix}the cause is withheld, since it may quote a secret`
      : failure.message
    const reason = machine.missing?.blame(call, word)
    const isNews = reason !== undefined && !message.includes(reason)
    throw new Failure(isNews ? `${message} (${reason})` : message, { cause: failure.cause })
  }
  try {
    if (!callable.isCheap) for (const arg of args) if (typeof arg === 'string') budget.spend(arg.length / 128)
    const result = callable.run(args, machine.context)
    if (!(result instanceof Promise)) return accept(result)
    return result.then(
      (value) => () => {
        try {
          accept(typeof value === 'function' ? value() : value)
        } catch (error) {
          blame(error)
        }
      },
      (error: unknown) => () => blame(error),
    )
  } catch (error) {
    return blame(error)
  }
}

/** Anything but a `Failure` came from the caller's code, and is kept as the cause. */
export function failureOf(error: unknown, prefix = ''): Failure {
  if (error instanceof Failure) return new Failure(prefix + error.message, { limit: error.limit, cause: error.cause })
  return new Failure(prefix + encode(error instanceof Error ? error.message : String(error)), { cause: error })
}
