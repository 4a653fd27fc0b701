// Templates are compiled to flat lists of operations on this machine. Nothing recurses on the JavaScript stack,
// so a render can stop between any two operations, and costs a promise only when it does.
import { type Budget, activate, bytesPerStep, exceed } from '../budget.js'
import { fail } from '../errors.js'
import { quote } from '../format/quote.js'
import type { Located } from '../syntax/nodes.js'
import { encode } from '../values/bytes.js'
import { type List, Missing, type Value } from '../values/value.js'
import { abortable } from './abort.js'
import { Census } from './memory.js'
import type { MissingValues } from './missing.js'
import type { PendingCall } from './pending-call.js'
import { Sensitivity } from './sensitivity.js'
import { Boxed, type Slot, unbox } from './slots.js'

/** A promise means "wait", and gives what to do afterwards. */
export type Operation = (machine: Machine) => void | Promise<() => void>

export interface Routine {
  readonly name: string
  readonly operations: readonly Operation[]
}

interface Variable {
  readonly name: string
  value: Slot
  isSensitive: boolean
}

/** An `if`, `with` or `range` in progress, with what to restore at its end. */
export interface Block {
  dot: Slot
  readonly isDotSensitive: boolean
  readonly variableCount: number
  /** For a `range`: moves to the next item, or says that there is none. */
  advance?: () => boolean
  /** For a `range`: what it has yet to go through. */
  ranged?: readonly List[]
}

/** One template in progress. */
export class Frame {
  next = 0
  readonly variables: Variable[]
  readonly blocks: Block[] = []

  constructor(
    readonly routine: Routine,
    public dot: Slot,
    public isDotSensitive = false,
  ) {
    this.variables = [{ name: '$', value: dot, isSensitive: isDotSensitive }]
  }
}

const stepsBetweenClockReads = 512

export class Machine {
  /** The node last looked at, which is where Go reports an error. */
  at: Located | undefined
  readonly stack: Slot[] = []
  readonly calls: PendingCall[] = []
  readonly sensitivity = new Sensitivity()
  private readonly callers: Frame[] = []
  private output = ''

  constructor(
    public frame: Frame,
    readonly budget: Budget,
    readonly context: unknown,
    private readonly routines: ReadonlyMap<string, Routine>,
    /** Present when missing values are refused. */
    readonly missing: MissingValues | undefined,
  ) {}

  async run(): Promise<string> {
    const { budget } = this
    let nextClockRead = stepsBetweenClockReads
    // Memory can grow by about half of its limit between two measurements.
    const stepsBetweenCensuses = budget.limits.memory / 2 / bytesPerStep
    let nextCensus = stepsBetweenCensuses
    for (;;) {
      const operation = this.frame.routine.operations[this.frame.next++]
      if (!operation) {
        const caller = this.callers.pop()
        if (!caller) return this.output
        this.frame = caller
        continue
      }
      activate(budget)
      budget.visits = budget.allocated = 0
      budget.spend(1)
      const waiting = operation(this)
      if (waiting) {
        const finish = await abortable(waiting, budget)
        budget.resume()
        finish()
      }
      if (budget.steps >= nextClockRead) {
        nextClockRead = budget.steps + stepsBetweenClockReads
        if (budget.steps >= nextCensus) {
          nextCensus = budget.steps + stepsBetweenCensuses
          this.measure()
        }
        if (budget.sliceIsOver) await budget.pause()
      }
    }
  }

  pop(): Value {
    return unbox(this.stack.pop())
  }

  /** As `pop`, but a missing value keeps its mark. */
  take(): Value | Missing {
    const slot = this.stack.pop()
    return slot instanceof Boxed ? slot.value : slot
  }

  peek(): Value | Missing {
    const slot = this.stack[this.stack.length - 1]
    return slot instanceof Boxed ? slot.value : slot
  }

  write(bytes: string): void {
    const limit = this.budget.limits.bytes
    if (this.output.length + bytes.length > limit) exceed('bytes', `exceeded maximum output size (${limit} bytes)`)
    this.budget.spend(bytes.length / bytesPerStep)
    this.output += bytes
  }

  variable(name: string): Variable {
    const { variables } = this.frame
    const index = variables.findLastIndex((variable) => variable.name === name)
    this.budget.spend((variables.length - index) >> 4)
    return variables[index] ?? fail(`undefined variable: ${encode(name)}`)
  }

  /** Pushes a variable's value, or dot. */
  load(name: string | undefined): void {
    const variable = name === undefined ? undefined : this.variable(name)
    const value = variable ? variable.value : this.frame.dot
    this.sensitivity.read(unbox(value), variable ? variable.isSensitive : this.frame.isDotSensitive)
    this.stack.push(value)
  }

  routine(name: string): Routine {
    const routine = this.routines.get(name) ?? fail(`template ${quote(name)} not defined`)
    const { depth } = this.budget.limits
    if (this.callers.length >= depth) exceed('depth', `exceeded maximum template depth (${depth})`)
    return routine
  }

  invoke(routine: Routine, dot: Slot): void {
    this.budget.spend(4)
    this.callers.push(this.frame)
    this.frame = new Frame(routine, dot, this.sensitivity.take())
  }

  /** Fails the render if what it can reach takes more memory than it may. */
  private measure(): void {
    const census = new Census()
    const keep = (slot: Slot): Slot => {
      if (slot instanceof Missing) return slot.with(census.keep(slot.value))
      return slot instanceof Boxed ? new Boxed(census.keep(slot.value)) : census.keep(slot)
    }
    this.output = census.keep(this.output)
    for (const [at, slot] of this.stack.entries()) this.stack[at] = keep(slot)
    for (const { args } of this.calls) for (const [at, arg] of args.entries()) args[at] = census.keep(arg)
    for (const frame of [...this.callers, this.frame]) {
      for (const holder of [frame, ...frame.blocks]) holder.dot = keep(holder.dot)
      for (const variable of frame.variables) variable.value = keep(variable.value)
      for (const { ranged = [] } of frame.blocks) for (const list of ranged) census.keep(list)
    }
    census.finish()
  }
}
