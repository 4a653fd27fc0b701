// Compiles text, actions and control flow.
import { fail } from '../errors.js'
import { show } from '../format/print.js'
import { type Control, type Invocation, type Pipeline, type Statement, describe } from '../syntax/nodes.js'
import type { TemplateAction } from '../types.js'
import { decodeExact, encode } from '../values/bytes.js'
import { Dict, Func, Int, List, Missing, type Value, int, integerOf, isTrue, typeOf } from '../values/value.js'
import { type Environment, ExpressionCompiler, type Label } from './expressions.js'
import { elementSlot } from './fields.js'
import type { Block, Machine, Operation } from './machine.js'
import { refuse } from './missing.js'
import { type Slot, unbox } from './slots.js'

export type Escape = (text: string, action: TemplateAction, context: unknown, isSensitive: boolean) => string

/** Where `break` or `continue` goes, and how many blocks are open there. */
interface Exit {
  readonly label: Label
  readonly depth: number
}

interface Surroundings {
  readonly depth: number
  readonly break?: Exit
  readonly continue?: Exit
}

interface Sequence {
  readonly length: number
  readonly lists?: readonly List[]
  keyAt(index: number): Value
  itemAt(index: number): Slot
}

export function compile(body: readonly Statement[], environment: Environment, escape?: Escape): readonly Operation[] {
  const compiler = new StatementCompiler(environment, escape)
  compiler.statements(body, { depth: 0 })
  return compiler.operations
}

class StatementCompiler extends ExpressionCompiler {
  constructor(
    environment: Environment,
    private readonly escape: Escape | undefined,
  ) {
    super(environment)
  }

  statements(body: readonly Statement[], around: Surroundings): void {
    for (const node of body) {
      switch (node.kind) {
        case 'text':
          this.emit((machine) => {
            machine.at = node
            machine.write(node.bytes)
          })
          break
        case 'action':
          this.action(node.pipeline, node.view)
          break
        case 'template':
          this.invocation(node)
          break
        case 'break':
        case 'continue':
          this.jump(around[node.kind] as Exit)
          break
        default:
          this.control(node, { ...around, depth: around.depth + 1 })
      }
    }
  }

  private action(pipeline: Pipeline, view: TemplateAction): void {
    const { escape } = this
    this.pipeline(pipeline)
    this.emit((machine) => {
      const slot = machine.take()
      const value = unbox(slot)
      const isSensitive = machine.sensitivity.take()
      if (view.kind === 'assign') return
      machine.at = pipeline
      const problem =
        machine.missing && (machine.missing.problemIn(slot) ?? (value === undefined && 'there is no value'))
      if (problem) refuse(problem)
      if (value instanceof Func) fail(`can't print {{${describe(pipeline)}}} of type ${typeOf(value)}`)
      const bytes = value === undefined ? '<no value>' : show(value)
      machine.write(escape ? encode(escape(decodeExact(bytes), view, machine.context, isSensitive)) : bytes)
    })
  }

  private invocation(node: Invocation): void {
    this.emit((machine) => {
      machine.at = node
      machine.routine(node.name)
    })
    if (node.pipeline) this.pipeline(node.pipeline)
    this.emit((machine) => machine.invoke(machine.routine(node.name), node.pipeline && machine.take()))
  }

  private jump({ label, depth }: Exit): void {
    this.emit(({ frame }) => {
      if (frame.blocks.length > depth) frame.blocks.length = depth
      frame.next = label.index
    })
  }

  private control(node: Control, inside: Surroundings): void {
    const otherwise: Label = { index: 0 }
    const end: Exit = { label: { index: 0 }, depth: inside.depth }
    this.emit(({ frame: { blocks, dot, isDotSensitive, variables } }) => {
      blocks.push({ dot, isDotSensitive, variableCount: variables.length })
    })
    this.pipeline(node.pipeline)
    if (node.kind === 'range') this.loop(node, inside, otherwise, end)
    else {
      this.emit((machine) => {
        const value = machine.take()
        const isDotSensitive = machine.sensitivity.take()
        if (!isTrue(unbox(value))) machine.frame.next = otherwise.index
        else if (node.kind === 'with') Object.assign(machine.frame, { dot: value, isDotSensitive })
      })
      this.statements(node.body, inside)
      if (node.otherwise.length > 0) this.jump(end)
    }
    this.place(otherwise)
    // In Go a `break` in a range's `else` ends that range, though `continue` there belongs to the outer one.
    this.statements(node.otherwise, node.kind === 'range' ? { ...inside, break: end } : inside)
    this.place(end.label)
    this.emit(({ frame }) => {
      const block = frame.blocks.pop() as Block
      frame.dot = block.dot
      frame.isDotSensitive = block.isDotSensitive
      if (frame.variables.length > block.variableCount) frame.variables.length = block.variableCount
    })
  }

  private loop({ pipeline, body }: Control, inside: Surroundings, otherwise: Label, end: Exit): void {
    const next: Exit = { label: { index: 0 }, depth: inside.depth }
    const blockOf = (machine: Machine): Block => machine.frame.blocks[inside.depth - 1] as Block
    this.emit((machine) => {
      const isSensitive = machine.sensitivity.take()
      const ranged = machine.take()
      // A range over nothing is a test. Over what was made of nothing, it would print the wrong number of times.
      if (
        ranged instanceof Missing &&
        (ranged.isConverted || (ranged.value !== undefined && !(ranged.value instanceof Dict)))
      )
        refuse(ranged.reason)
      const items = sequenceOf(unbox(ranged), pipeline.variables.length, isSensitive)
      const { missing } = machine
      const sequence = missing
        ? { ...items, itemAt: (index: number) => missing.member(ranged, items.itemAt(index)) }
        : items
      if (sequence.length <= 0) machine.frame.next = otherwise.index
      else blockOf(machine).advance = iterate(machine, sequence, pipeline, isSensitive)
      blockOf(machine).ranged = sequence.lists
    })
    this.place(next.label)
    this.emit((machine) => {
      if (!blockOf(machine).advance?.()) machine.frame.next = end.label.index
    })
    this.statements(body, { depth: inside.depth, break: end, continue: next })
    this.jump(next)
  }
}

function iterate(machine: Machine, sequence: Sequence, pipeline: Pipeline, isSensitive: boolean): () => boolean {
  const { frame } = machine
  const variableCount = frame.variables.length
  const targets = pipeline.isAssignment
    ? pipeline.variables.map((name) => machine.variable(name))
    : frame.variables.slice(variableCount - pipeline.variables.length)
  const itemTarget = targets.pop()
  const keyTarget = targets.pop()
  let index = 0
  return () => {
    if (index >= sequence.length) return false
    if (frame.variables.length > variableCount) frame.variables.length = variableCount
    frame.dot = sequence.itemAt(index)
    frame.isDotSensitive = isSensitive
    if (keyTarget) Object.assign(keyTarget, { value: sequence.keyAt(index), isSensitive })
    if (itemTarget) Object.assign(itemTarget, { value: frame.dot, isSensitive })
    index++
    return true
  }
}

function sequenceOf(value: Value, variableCount: number, isSensitive: boolean): Sequence {
  if (value instanceof List) {
    const { items, elementType } = value
    return {
      length: items.length,
      lists: [value],
      keyAt: int,
      itemAt: (index) => elementSlot(items[index], elementType),
    }
  }
  if (value instanceof Dict) {
    const keys = value.sortedKeys()
    const lists = [
      new List(keys),
      new List(
        keys.map((key) => value.entries.get(key)),
        value.elementType,
      ),
    ] as const
    return { ...sequenceOf(lists[1], variableCount, isSensitive), lists, keyAt: (index) => keys[index] }
  }
  if (value === undefined) return { length: 0, keyAt: int, itemAt: int }
  const shown = (): string => (isSensitive ? `a secret ${typeOf(value)}` : show(value))
  const count = integerOf(value) ?? fail(`range can't iterate over ${shown()}`)
  if (variableCount > 1) fail(`can't use ${shown()} to iterate over more than one variable`)
  const itemAt = (index: number): Value => (value instanceof Int ? value.withValue(BigInt(index)) : BigInt(index))
  return { length: Number(count), keyAt: int, itemAt }
}
