// Compiles pipelines. Each method emits operations that leave one value on the machine's stack.
import { fail } from '../errors.js'
import {
  type Command,
  type Literal,
  type Located,
  type Operand,
  type Pipeline,
  type Selection,
  describe,
} from '../syntax/nodes.js'
import { builtins, callNamed } from '../functions/builtins.js'
import { encode } from '../values/bytes.js'
import { type Callable, Missing, anyType, isTrue } from '../values/value.js'
import { addArgument, checkArity, currentCall, finishCall, literalAs, nextParameter } from './calls.js'
import { type MissingKey, methodOf, readField } from './fields.js'
import type { Machine, Operation } from './machine.js'
import type { PendingCall } from './pending-call.js'
import { refuse } from './missing.js'
import { type Slot, unbox } from './slots.js'

export interface Environment {
  readonly functionNamed: (name: string) => Callable | undefined
  readonly missingKey: MissingKey
}

/** A place to jump to, known only after the jump has been emitted. */
export interface Label {
  index: number
}

function isLiteral(node: Operand): node is Literal {
  return node.kind === 'string' || node.kind === 'number' || node.kind === 'bool' || node.kind === 'nil'
}

/** A nil that leaves a command becomes "no value". */
function dropNil(machine: Machine): void {
  const result = machine.take()
  machine.stack.push(
    result instanceof Missing && result.value === null ? result.with(undefined) : (result ?? undefined),
  )
}

function methodCallOn(receiver: Slot, name: string, callable: Callable): PendingCall {
  return { name, callable, args: [], missing: receiver instanceof Missing ? new Map([[-1, receiver]]) : undefined }
}

function fieldOf(
  { missing }: Machine,
  receiver: Slot,
  name: string,
  missingKey: MissingKey,
  hasArguments: boolean,
): Slot {
  if (receiver instanceof Missing && receiver.value === null) refuse(receiver.reason)
  const found = readField(receiver, name, missingKey, hasArguments)
  return missing ? missing.field(receiver, name, found) : found
}

export class ExpressionCompiler {
  readonly operations: Operation[] = []

  constructor(private readonly environment: Environment) {}

  emit(operation: Operation): void {
    this.operations.push(operation)
  }

  place(label: Label): void {
    label.index = this.operations.length
  }

  pipeline(node: Pipeline): void {
    node.commands.forEach((command, index) => {
      if (index === 0 && command.head.kind === 'pipeline') this.emit((machine) => void (machine.at = node))
      this.command(command, index > 0)
      if (!isLiteral(command.head)) this.emit(dropNil)
    })
    for (const name of node.variables) {
      this.emit((machine) => {
        const variable = { name, value: machine.peek(), isSensitive: machine.sensitivity.current }
        if (node.isAssignment) Object.assign(machine.variable(name), variable)
        else machine.frame.variables.push(variable)
      })
    }
  }

  /** With `isPiped`, the previous command's value is on the stack, and is consumed. */
  private command(node: Command, isPiped: boolean): void {
    const { head, args } = node
    if (head.kind === 'function') return this.call(head, head.text, node, args, isPiped)
    if (head.kind === 'selection') return this.selection(head, args, isPiped)
    if (args.length > 0 || isPiped) {
      return this.emit((machine) => {
        if (head.kind !== 'pipeline') machine.at = head
        if (head.kind === 'variable') machine.variable(head.text)
        fail(`can't give argument to non-function ${describe(head)}`)
      })
    }
    if (head.kind !== 'nil') return this.operand(head)
    this.emit((machine) => {
      machine.at = head
      fail('nil is not a command')
    })
  }

  private operand(node: Operand): void {
    if (node.kind === 'pipeline') return this.pipeline(node)
    if (node.kind === 'selection') return this.selection(node, [], false)
    if (node.kind === 'function') return this.call(node, node.text, node, [], false)
    this.emit((machine) => {
      machine.at = node
      if (isLiteral(node)) machine.stack.push(literalAs(node, anyType))
      else machine.load(node.kind === 'dot' ? undefined : node.text)
    })
  }

  private call(head: Located, text: string, whole: Located, args: readonly Operand[], isPiped: boolean): void {
    const name = encode(text)
    const found = this.environment.functionNamed(text) as Callable
    const callable = found === builtins['call'] ? callNamed(args[0] && describe(args[0])) : found
    const isLogical = callable === builtins['and'] || callable === builtins['or']
    this.emit((machine) => {
      machine.at = head
      checkArity(name, callable, args.length, isPiped)
      if (isLogical) return
      machine.calls.push({ name, callable, args: [], followsSensitive: !isPiped && machine.sensitivity.take() })
    })
    if (isLogical) this.shortCircuit(callable === builtins['or'], args, isPiped)
    else this.argumentsAndCall(whole, args, isPiped)
  }

  /** `and` and `or` give the first operand whose truth is `stopsAt`, or else the last. */
  private shortCircuit(stopsAt: boolean, args: readonly Operand[], isPiped: boolean): void {
    const end: Label = { index: 0 }
    args.forEach((arg, index) => {
      this.operand(arg)
      if (!isPiped && index === args.length - 1) return
      this.emit((machine) => {
        const value = machine.take()
        if (isTrue(unbox(value)) !== stopsAt) return
        if (isPiped) machine.pop()
        machine.stack.push(value)
        machine.frame.next = end.index
      })
    })
    this.place(end)
  }

  private argumentsAndCall(whole: Located, args: readonly Operand[], isPiped: boolean): void {
    const takeFromStack: Operation = (machine) => addArgument(currentCall(machine), machine.take())
    for (const arg of args) {
      if (isLiteral(arg)) {
        this.emit((machine) => {
          const call = currentCall(machine)
          machine.at = arg
          call.args.push(literalAs(arg, nextParameter(call)))
        })
      } else {
        this.operand(arg)
        this.emit(takeFromStack)
      }
    }
    if (isPiped) this.emit(takeFromStack)
    this.emit((machine) => {
      const call = currentCall(machine)
      machine.calls.pop()
      return finishCall(machine, call, whole)
    })
  }

  private selection(node: Selection, args: readonly Operand[], isPiped: boolean): void {
    const { receiver, fields } = node
    if (receiver && receiver.kind !== 'variable') this.operand(receiver)
    else {
      this.emit((machine) => {
        machine.at = node
        machine.load(receiver?.text)
      })
    }
    fields.forEach((name, index) => {
      if (index === fields.length - 1 && (args.length > 0 || isPiped)) this.methodCall(node, name, args, isPiped)
      else this.field(node, name)
    })
  }

  private field(node: Selection, name: string): void {
    const { missingKey } = this.environment
    this.emit((machine) => {
      const receiver = machine.stack.pop()
      const callable = methodOf(unbox(receiver), name)
      if (!callable) return void machine.stack.push(fieldOf(machine, receiver, name, missingKey, false))
      checkArity(name, callable, 0, false)
      return finishCall(machine, methodCallOn(receiver, name, callable), node)
    })
  }

  private methodCall(node: Selection, name: string, args: readonly Operand[], isPiped: boolean): void {
    const { missingKey } = this.environment
    const end: Label = { index: 0 }
    this.emit((machine) => {
      const receiver = machine.stack.pop()
      const callable = methodOf(unbox(receiver), name)
      if (callable) {
        checkArity(name, callable, args.length, isPiped)
        machine.calls.push(methodCallOn(receiver, name, callable))
        return
      }
      // Only a receiver with no value gets past this, and then the arguments are not evaluated.
      const value = fieldOf(machine, receiver, name, missingKey, true)
      if (isPiped) machine.pop()
      machine.stack.push(value)
      machine.frame.next = end.index
    })
    this.argumentsAndCall(node, args, isPiped)
    this.place(end)
  }
}
