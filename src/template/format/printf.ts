import { checkBytes, mapJoin, spend } from '../budget.js'
import { decode, runeWidth } from '../values/bytes.js'
import { type Value, integerOf, isNothing, typeOf } from '../values/value.js'
import { formatValue, show } from './print.js'

const largestWidth = 1_000_000

/** Go's `printf`. A mistake in the format is reported in the result, never as an error. */
export function sprintf(format: string, args: readonly Value[]): string {
  return new Formatter(format, args).run()
}

class Formatter {
  private at = 0
  private next = 0
  private output = ''
  /** Once `[n]` is used, unused arguments are no mistake. */
  private isReordered = false
  private hasBadIndex = false

  constructor(
    private readonly format: string,
    private readonly args: readonly Value[],
  ) {}

  run(): string {
    const { format, args } = this
    for (let percent = format.indexOf('%'); percent >= 0; percent = format.indexOf('%', this.at)) {
      this.output += format.slice(this.at, percent)
      this.at = percent + 1
      this.directive()
      spend(4)
      checkBytes(this.output.length)
    }
    this.output += format.slice(this.at)
    if (this.isReordered || this.next >= args.length) return this.output
    const describe = (arg: Value): string => (isNothing(arg) ? '<nil>' : `${typeOf(arg)}=${show(arg)}`)
    return `${this.output}%!(EXTRA ${mapJoin(args.slice(this.next), ', ', describe)})`
  }

  private directive(): void {
    this.hasBadIndex = false
    const flags = this.take(/[#0+\- ]*/y)
    let isIndexed = this.index()
    let width: number | undefined
    if (this.take(/\*/y)) {
      width = this.starArgument()
      if (width === undefined) this.output += '%!(BADWIDTH)'
      isIndexed = false
    } else {
      width = this.number()
      if (isIndexed && width !== undefined) this.hasBadIndex = true
    }
    let precision: number | undefined
    if (this.take(/\.(?!$)/y)) {
      if (isIndexed) this.hasBadIndex = true
      isIndexed = this.index()
      if (this.take(/\*/y)) {
        precision = this.starArgument()
        if (precision !== undefined && precision < 0) precision = undefined
        if (precision === undefined) this.output += '%!(BADPREC)'
        isIndexed = false
      } else precision = this.number() ?? 0
    }
    if (!isIndexed) this.index()
    this.verb(width !== undefined && width < 0 ? `${flags}-` : flags, width && Math.abs(width), precision)
  }

  private verb(flags: string, width: number | undefined, precision: number | undefined): void {
    const bytes = this.format.slice(this.at, this.at + runeWidth(this.format, this.at))
    this.at += bytes.length
    if (!bytes) this.output += '%!(NOVERB)'
    else if (bytes === '%') this.output += '%'
    else if (this.hasBadIndex) this.output += `%!${bytes}(BADINDEX)`
    else if (this.next >= this.args.length) this.output += `%!${bytes}(MISSING)`
    else {
      const isGeneric = bytes === 'v' || bytes === 'w'
      this.output += formatValue(this.args[this.next++], {
        verb: decode(bytes),
        width,
        precision,
        minus: flags.includes('-'),
        space: flags.includes(' '),
        zero: flags.includes('0'),
        plus: !isGeneric && flags.includes('+'),
        sharp: !isGeneric && flags.includes('#'),
        fieldNames: isGeneric && flags.includes('+'),
        goSyntax: isGeneric && flags.includes('#'),
      })
    }
  }

  private take(pattern: RegExp): string {
    pattern.lastIndex = this.at
    const text = pattern.exec(this.format)?.[0] ?? ''
    this.at += text.length
    return text
  }

  /** Go gives up on the rest of the format when a number is absurd. */
  private number(): number | undefined {
    const digits = this.take(/\d+/y)
    if (Number(digits.slice(0, -1)) <= largestWidth) return digits ? Number(digits) : undefined
    this.at = this.format.length
    return undefined
  }

  private starArgument(): number | undefined {
    const value = this.next < this.args.length ? integerOf(this.args[this.next++]) : undefined
    return value !== undefined && Math.abs(Number(value)) <= largestWidth ? Number(value) : undefined
  }

  /** Reads `[n]`, and says whether there was a well-formed one. */
  private index(): boolean {
    if (this.format[this.at] !== '[') return false
    this.isReordered = true
    const close = this.format.length - this.at < 3 ? -1 : this.format.indexOf(']', this.at)
    if (close < 0) spend((this.format.length - this.at) / 128)
    const digits = close < 0 ? '' : this.format.slice(this.at + 1, close)
    this.at = Math.max(close, this.at) + 1
    const isWellFormed = /^\d+$/.test(digits) && Number(digits.slice(0, -1)) <= largestWidth
    if (isWellFormed && Number(digits) >= 1 && Number(digits) <= this.args.length) this.next = Number(digits) - 1
    else this.hasBadIndex = true
    return isWellFormed
  }
}
