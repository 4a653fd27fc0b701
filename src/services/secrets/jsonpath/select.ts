import { isRecord, TerminalError } from '../../../index.js'
import { goJson, sortedEntries } from '../go-json.js'
import type { Path, Step } from './syntax.js'

/** The data lacks what the path names. */
export class MissingError extends TerminalError {}

/** Counts work, and throws past a limit, since a short path can visit a large object many times over. */
export type Spend = (steps: number) => void

export function stepsUpTo(most: number): Spend {
  let left = most
  return (steps) => {
    if ((left -= steps) < 0) throw new TerminalError(`the paths take more than ${most} steps`)
  }
}

function fail(why: string): never {
  throw new MissingError(why)
}

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : fail('it indexes what is not a list'))

function childrenOf(value: unknown, spend: Spend): unknown[] {
  const children = Array.isArray(value) ? value : isRecord(value) ? sortedEntries(value).map(([, item]) => item) : []
  spend(children.length * (isRecord(value) ? 4 : 1))
  return children
}

/** Adds the value and all below it, except those that are empty or can have no parts. */
function descend(value: unknown, found: unknown[], spend: Spend): void {
  const children = childrenOf(value, spend)
  if (children.length > 0 || (value && typeof value === 'string')) found.push(value)
  for (const child of children) descend(child, found, spend)
}

function sliceOf(list: unknown[], step: Step & { type: 'index' | 'slice' }): unknown[] {
  const place = (index: number): number => (index < 0 ? index + list.length : index)
  const from = place(step.type === 'index' ? step.at : step.from)
  const to = step.type === 'index' ? from + 1 : place(step.to ?? list.length)
  if (from !== to && (from < 0 || from > to || to > list.length)) fail('an index is out of bounds')
  return list.slice(from, to)
}

function compare(left: unknown, operator: string, right: unknown): boolean {
  const [type, other] = [left, right].map((value) => (typeof value === 'bigint' ? 'number' : typeof value))
  if (type !== other || type === 'object' || (type === 'boolean' && /[<>]/.test(operator)))
    fail('a filter compares values that cannot be compared')
  const sign = (left as number) < (right as number) ? '<' : (left as number) > (right as number) ? '>' : '='
  return operator === '!=' ? sign !== '=' : operator.includes(sign)
}

function passes(item: unknown, { left, operator, right }: Step & { type: 'filter' }, spend: Spend): boolean {
  if (!operator) return selectIfPresent(left, item, spend).length > 0
  const sides = [left, right].map((path) => select(path, [item], spend))
  if (sides.some((side) => side.length > 1)) fail('a filter compares more than one value')
  const [first, second] = sides.flat(1)
  if (typeof first === 'string') spend(first.length >> 8)
  return second !== undefined && compare(first, operator, second)
}

function take(step: Step, values: readonly unknown[], spend: Spend): unknown[] {
  spend(values.length + 1)
  const found: unknown[] = []
  switch (step.type) {
    case 'literal':
      return values.map(() => step.value)
    case 'field':
      for (const value of values) if (isRecord(value) && Object.hasOwn(value, step.name)) found.push(value[step.name])
      return found.length === 0 && values.length > 0 ? fail(`${step.name} is not found`) : found
    case 'children':
      return values.flatMap((value) => childrenOf(value, spend))
    case 'descendants':
      for (const value of values) descend(value, found, spend)
      return found
    case 'union':
      return step.paths.flatMap((path) => select(path, values, spend))
    case 'filter':
      return values.flatMap((value) => childrenOf(listOf(value), spend).filter((item) => passes(item, step, spend)))
    default:
      for (const value of values.filter((each) => each !== null)) {
        const slice = sliceOf(listOf(value), step)
        // As in kubectl, an empty slice also leaves out the lists after it.
        if (slice.length === 0) break
        spend(slice.length)
        for (let at = 0; at < slice.length; at += step.type === 'slice' ? step.step : 1) found.push(slice[at])
      }
      return found
  }
}

export function select(path: Path, values: readonly unknown[], spend: Spend): readonly unknown[] {
  return path.reduce((current, step) => take(step, current, spend), values)
}

export function selectIfPresent(path: Path, value: unknown, spend: Spend): readonly unknown[] {
  try {
    return select(path, [value], spend)
  } catch (error) {
    if (!(error instanceof MissingError)) throw error
    // An error costs as much as many steps.
    spend(50)
    return []
  }
}

/** A value as kubectl prints it. */
export function print(value: unknown): string {
  if (typeof value === 'string') return value
  const isPlain = typeof value !== 'number' || (Number.isInteger(value) && Math.abs(value) < 2 ** 63)
  if (isPlain || (Math.abs(value) >= 1e-4 && Math.abs(value) < 1e6)) return goJson(value)
  return value.toExponential().replace(/e([+-])(\d)$/, (_, sign: string, digit: string) => `e${sign}0${digit}`)
}
