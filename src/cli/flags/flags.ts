import { isIP } from 'node:net'
import { Command, Option } from 'commander'
import { parseDuration } from '../../core/duration.js'
import { ConfigError, toError } from '../../core/errors.js'
import { parseArguments } from './arguments.js'

export interface Flag<T> {
  readonly description: string
  /** Names the value in the help text; a switch has none. */
  readonly placeholder: string | undefined
  /** The default, as it would be typed. */
  readonly fallback: string
  /** Gets every occurrence, in order. Throws with the reason when it cannot use them. */
  readonly parse: (texts: readonly string[]) => T
  readonly hidden?: boolean
}

export type Flags = Readonly<Record<string, Flag<unknown>>>
export type FlagValues<F extends Flags> = { readonly [Name in keyof F]: F[Name] extends Flag<infer T> ? T : never }

export interface Address {
  /** Absent for all interfaces. */
  readonly host: string | undefined
  readonly port: number
}

/** A flag of which the last occurrence counts, as in Go. */
function custom<T>(placeholder: string, fallback: string, description: string, parse: (text: string) => T): Flag<T> {
  return { placeholder, fallback, description, parse: (texts) => parse(texts.at(-1) ?? fallback) }
}

function parseBoolean(text: string): boolean {
  if (/^(1|t|T|true|True|TRUE)$/.test(text)) return true
  if (/^(0|f|F|false|False|FALSE)$/.test(text)) return false
  throw new Error('use true or false')
}

function parseInteger(text: string, min: number, max: number): number {
  const value = /^[+-]?\d+$/.test(text) ? Number(text) : NaN
  if (value >= min && value <= max) return value
  if (max < Infinity) throw new Error(`use a whole number from ${min} to ${max}`)
  throw new Error(min > -Infinity ? `use a whole number of at least ${min}` : 'use a whole number')
}

function parseAddress(text: string): Address | undefined {
  if (text === '' || text === '0') return undefined
  const match = /^(?:\[([^\]]+)\]|([^:\s]*)):(\d+)$/.exec(text)
  if (!match || Number(match[3]) > 65535 || (match[1] && isIP(match[1]) !== 6)) {
    throw new Error('use host:port, such as :8080 or 127.0.0.1:8080, or 0 to turn it off')
  }
  return { host: match[1] ?? (match[2] || undefined), port: Number(match[3]) }
}

const splitList = (text: string): string[] => text.split(',').flatMap((item) => item.trim() || [])

/** The kinds of flag. Each takes its default, then its description. */
export const flag = {
  custom,
  string: (fallback: string, description: string): Flag<string> => custom('text', fallback, description, String),
  /** Empty, the default, becomes `undefined`. */
  optional: (description: string): Flag<string | undefined> => custom('text', '', description, (t) => t || undefined),
  boolean: (fallback: boolean, description: string): Flag<boolean> => ({
    ...custom('', String(fallback), description, parseBoolean),
    placeholder: undefined,
  }),
  int: (fallback: number, description: string, { min = -Infinity, max = Infinity } = {}): Flag<number> =>
    custom('int', String(fallback), description, (text) => parseInteger(text, min, max)),
  float: (fallback: number, description: string): Flag<number> =>
    custom('number', String(fallback), description, (text) => {
      if (text.trim() === '' || !Number.isFinite(Number(text))) throw new Error('use a number')
      return Number(text)
    }),
  /** 0 picks a free port. */
  port: (fallback: number, description: string): Flag<number> =>
    custom('port', String(fallback), description, (text) => parseInteger(text, 0, 65535)),
  /** Go's syntax in, milliseconds out. */
  duration: (fallback: string, description: string): Flag<number> =>
    custom('duration', fallback, description, (text) => {
      try {
        const ms = parseDuration(text)
        if (ms >= 0) return ms
      } catch {
        // The advice below fits every way of getting it wrong.
      }
      throw new Error('use a duration such as 100ms or 1m30s')
    }),
  /** Comma-separated and trimmed. Repeating the flag adds to the list. */
  list: (fallback: readonly string[], description: string): Flag<string[]> => ({
    placeholder: 'a,b',
    fallback: fallback.join(','),
    description,
    parse: (texts) => (texts.length > 0 ? texts.flatMap(splitList) : [...fallback]),
  }),
  choice: <const T extends string>(choices: readonly T[], fallback: NoInfer<T>, description: string): Flag<T> =>
    custom(choices.join('|'), fallback, description, (text) => {
      const choice = choices.find((candidate) => candidate === text)
      if (choice === undefined) throw new Error(`use one of ${choices.join(', ')}`)
      return choice
    }),
  /** `host:port` or `:port`. Empty or `0` turns the listener off, and gives `undefined`. */
  address: (fallback: string, description: string): Flag<Address | undefined> =>
    custom('host:port', fallback, description, parseAddress),
  /** Accepted, but left out of the help text. */
  hidden: <T>(shown: Flag<T>): Flag<T> => ({ ...shown, hidden: true }),
}

/** Rewrites each of Go's spellings as `--name=value`, which is the one that commander reads as Go does. */
function normalize(name: string, flags: Flags, argv: readonly string[]): string[] {
  const result: string[] = []
  const left = [...argv]
  for (let word = left.shift(); word !== undefined; word = left.shift()) {
    const match = /^--?([^=-][^=]*)(?:=(.*))?$/s.exec(word)
    if (!match) {
      if (word === '--' && left.length === 0) break
      const hint = /^(true|false)$/i.test(word) ? `write a switch as --name=${word}` : `see deputy ${name} --help`
      throw new ConfigError(`unexpected argument ${JSON.stringify(word)}; ${hint}`)
    }
    const [, key = '', inline] = match
    const known = Object.hasOwn(flags, key) ? flags[key] : undefined
    if (known) {
      const value = inline ?? (known.placeholder === undefined ? 'true' : left.shift())
      if (value === undefined) throw new ConfigError(`the flag --${key} needs a value, as in --${key}=VALUE`)
      result.push(`--${key}=${value}`)
    } else if (/^v\d+$/.test(key) && 'v' in flags) {
      result.push(`--v=${key.slice(1)}`)
    } else {
      result.push(key === 'h' ? '--help' : `--${key}`)
    }
  }
  return result
}

export interface GoCommand<F extends Flags> {
  /** A fresh commander command that lists the flags. */
  readonly command: () => Command
  /** Returns `undefined` once it has printed the help text. Throws a one-line `ConfigError`. */
  readonly parse: (argv: readonly string[]) => FlagValues<F> | undefined
}

/**
 * A command with Go-style flags: `--name=value`, `--name value`, `--switch`, `--switch=false`, with one dash or two.
 *
 * @example
 * const cli = defineCommand('greet', 'Says hello.', { 'wait-for': flag.duration('1s', 'the pause before it') })
 * export const command = cli.command
 * const flags = cli.parse(argv) // flags['wait-for'] is in milliseconds
 */
export function defineCommand<F extends Flags>(name: string, description: string, flags: F): GoCommand<F> {
  function command(): Command {
    const result = new Command(`deputy ${name}`).description(description)
    for (const [key, { placeholder, fallback, description: text, hidden = false }] of Object.entries(flags)) {
      const option = new Option(`--${key} ${placeholder === undefined ? '[=bool]' : `<${placeholder}>`}`, text)
      // A name that starts with "no-" means nothing special in Go.
      option.negate = false
      if (fallback !== '') option.default(fallback, fallback)
      result.addOption(option.hideHelp(hidden))
    }
    return result
  }

  function parse(argv: readonly string[]): FlagValues<F> | undefined {
    const parser = command()
    const given = new Map(Object.keys(flags).map((key) => [key, [] as string[]]))
    for (const [key, texts] of given) parser.on(`option:${key}`, (text: string) => texts.push(text))
    if (!parseArguments(parser, normalize(name, flags, argv))) return undefined
    const values = Object.entries(flags).map(([key, known]) => {
      const texts = given.get(key) ?? []
      try {
        return [key, known.parse(texts)]
      } catch (error) {
        throw new ConfigError(`invalid value ${JSON.stringify(texts.at(-1))} for --${key}: ${toError(error).message}`)
      }
    })
    return Object.fromEntries(values) as FlagValues<F>
  }

  return { command, parse }
}
