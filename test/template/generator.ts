// Seeded random templates. It leaves out what Go itself does not repeat: clocks, randomness and map order.
import { standardFunctions } from '../../src/template/functions/table.js'
import type { Case } from './oracle.js'

const words = (text: string) => text.split(' ')
const unrepeatable = /^(rand|gen|now|ago|uuid|shuffle|bcrypt|htpasswd|encrypt|derive|env|expandenv|getHost|keys|values)/
const special = /^(date|html)(Date|_in_zone|InZone|DateInZone)?$|^(set|durationRound)$|[mM]erge/
const names = [...standardFunctions.keys()]
  .filter((name) => name === 'html' || !(unrepeatable.test(name) || special.test(name)))
  .sort()

const pieces = {
  text: [
    ...words('a b foo Bar HTTP x1 2 10 _ - . / .. , é ß İ ǆ ᾳ Σ 世 😀 < & " \' \\ = $ %'),
    ' ',
    ' ',
    '  ',
    '\n',
    '\t',
    '\u00a0',
    '\u2028',
  ],
  number: words('0 1 7 9 10 - + . .0 e x 0x 0b 0o _ p inf NaN 1e3 9223372036854775807'),
  format: [...words('% % % %% %- %+ %# %0 5 12 .2 .0 . * [1] [2] [ v v v d s q x X f e g G t c U b o O T é'), '% '],
  regex: words(
    'a b o . * + ? | ( ) (a) (?P<n>o+) (.) [a-f] [^a] \\d \\w+ \\s \\b ^ $ (?i) (?m) {2} *? \\pL é (?=a) \\1 [',
  ),
  replacement: words('X $ $1 ${1} $1x ${n} $n $$ $0 ${ $2 é'),
  json: [
    ...words('{ } [ ] , : " "a" "é\\n" \\u d83d 1 -0 2.50 1e21 1e999 . e true nul null {"b":[1,{}]} [1,2] \\'),
    ' ',
  ],
  base: [...words('QQ == = QUJD YQ MFRGG IE ====== === /w + ! A'), '\n'],
  url: words('http:// https://u:p@ // / a b.c : 80 ? q=1 # %20 %zz %C3 @ [::1] é * mailto: ;'),
  duration: words('1h 30m - + 1.5s .5ms 3us 7ns 0 9 d 400h 90000h'),
  layout: [
    ...words(
      '2006 06 01 1 02 2 _2 002 __2 Jan January Mon Monday 15 03 3 04 4 05 5 PM pm MST Z07:00 -0700 -07 Z070000 .000 .999 ,99 - : T x',
    ),
    ' ',
    ' ',
  ],
}
const numbers = words(
  "0 1 2 3 5 -1 -4 12 65 0x1F 0b11 017 1_000 'a' '\\n' 1.0 2.5 -0.5 0.125 1e6 1e21 1e-5 123456.789 0x1p-2 2i 1+2i 9223372036854775807 -9223372036854775808",
)
const fields = words(
  '. $ .s .e .n .f .t .z .l .m .m.a .m.in .m.in.deep.k .m.in.z .no .no.no .z.x .s.x .nm .nm.x .c .c.Name .c.Labels .c.Labels.no .c.Size .c.No $.s $.m $.l $a $b $a.k',
)
const timeMethods = words('Year Month Day Hour Weekday YearDay Unix UnixMilli UnixNano IsZero UTC String Location No')
const versionMethods = words('Major Minor Patch Prerelease Metadata Original String IncMajor IncMinor IncPatch')
const zones = words('UTC Local America/New_York Europe/Berlin Asia/Kolkata Asia/Singapore Australia/Sydney Nowhere')
const debris = [
  ...words('{{ }} {{- -}} ( ) | := = , . $ $x " ` \' /* */ \\ - 1 0x e _ é # end else if with range nil break define'),
  ' ',
  '\n',
]

export class Generator {
  constructor(private state: number) {}

  private below(count: number): number {
    this.state = (this.state + 0x9e3779b9) | 0
    let mixed = Math.imul(this.state ^ (this.state >>> 16), 0x21f0aaad)
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97)
    return ((mixed ^ (mixed >>> 15)) >>> 0) % count
  }

  private pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)]!
  }

  private oneOf(...makers: (() => string)[]): string {
    return this.pick(makers)()
  }

  private some(most: number, make: () => string, separator = ''): string {
    return Array.from({ length: this.below(most + 1) }, make).join(separator)
  }

  private string(kind: keyof typeof pieces = 'text'): string {
    const literal = JSON.stringify(
      this.some(kind === 'text' || kind === 'format' ? 8 : 5, () => this.pick(pieces[kind])),
    )
    return kind === 'text' && this.below(25) === 0 ? literal.replace(/"$/, '\\xff"') : literal
  }

  private version(parts = words('0 0 1 1 2 3')): string {
    const core = this.pick(['', '', 'v']) + this.pick(parts) + this.some(2, () => `.${this.pick(parts)}`)
    return core + this.pick(['', '', '', '', '', '-0', '-rc.1', '-rc.10', '-beta', '+b1', '-01'])
  }

  private constraint(): string {
    const term = () =>
      this.pick(['', ...words('= != > < >= <= => ~ ~> ^'), '>= ']) + this.version(words('0 0 1 1 2 x *'))
    return `"${term()}${this.some(1, () => this.pick([' ', ', ', ',', ' || ', ' - ', '']) + term())}"`
  }

  private seconds(): string {
    return String(946_684_800 + this.below(1_100_000_000))
  }

  private time(): string {
    const date = `(toDate "2006-01-02T15:04:05Z07:00" "${new Date(Number(this.seconds()) * 1000 + this.below(3) * 250).toISOString().slice(0, -1)}${this.pick(['Z', '+05:30', '-08:00'])}")`
    return this.below(3) ? date : `(dateModify ${this.string('duration')} ${date})`
  }

  private map(depth: number): string {
    return `(dict ${this.some(3, () => `"${this.pick(words('a b k in'))}" ${depth > 0 && this.below(3) === 0 ? this.map(depth - 1) : this.value(depth - 1)}`, ' ')})`
  }

  private list(depth: number): string {
    return this.oneOf(
      () => `(list ${this.some(4, () => this.value(depth - 1), ' ')})`,
      () => this.pick(['$.l', '(until 4)', '(splitList "," "b,a,,b")']),
    )
  }

  private value(depth: number): string {
    if (depth > 0 && this.below(2))
      return this.oneOf(
        () => this.list(depth),
        () => this.map(depth),
        () => `(${this.pipeline(depth - 1)})`,
      )
    return this.oneOf(
      () => this.string(),
      () => this.pick(numbers),
      () => this.pick(numbers),
      () => this.pick(fields),
      () => this.pick(words('true false nil ""')),
    )
  }

  private argument(name: string, type: string, position: number, depth: number): string {
    if (type === 'int') return String(this.below(16) - 3)
    if (this.below(25) === 0) return this.value(depth)
    if (type === 'bool') return this.pick(['true', 'false'])
    if (type === 'float64') return this.pick(['0.5', '0.2', '1'])
    if (type === 'time.Time') return this.time()
    if (type.startsWith('map'))
      return this.below(3) ? this.map(depth) : this.pick(['$.m', '$.nm', `(urlParse ${this.string('url')})`])
    if (type !== 'string') {
      if (/^(add|sub|mul|div|mod|max|min|int|float|ceil|floor|round|toDec|l[te]$|g[te]$)/.test(name) && this.below(5))
        return this.below(4) ? this.pick(numbers) : this.string('number')
      const isList =
        /^(must)?(append|push|prepend|first|last|rest|initial|reverse|uniq|without|slice|compact|sortAlpha|index)$/i.test(
          name,
        )
          ? position === 0
          : /has$|chunk|join|concat/i.test(name)
      return isList && this.below(6) ? this.list(depth) : this.value(depth)
    }
    if (/regex/i.test(name)) return this.string((['regex', 'text', 'replacement'] as const)[position])
    if (name === 'semverCompare' && position === 0) return this.constraint()
    if (name.startsWith('semver')) return `"${this.version()}"`
    const kinds = {
      format: /printf/,
      json: /fromJson/i,
      base: /dec$/,
      url: /url/,
      duration: /modify/i,
      number: /atoi/,
      layout: /toDate/i,
    } as const
    const kind = (Object.keys(kinds) as (keyof typeof kinds)[]).find((each) => kinds[each].test(name))
    return !kind && this.below(5) === 0 ? this.pick(words('"a" "k" " " "" $.s')) : this.string(kind)
  }

  private call(depth: number): string {
    const name = this.below(8)
      ? this.pick(names)
      : this.pick(words('printf printf printf semverCompare eq index and or'))
    const { params, rest } = standardFunctions.get(name)!
    const count = params.length + (rest ? this.below(4) : 0) + (this.below(60) ? 0 : this.pick([-1, 1]))
    const args = Array.from({ length: count }, (_, index) =>
      this.argument(name, params[index] ?? rest ?? '', index, depth),
    )
    return args.length > 0 && this.below(4) === 0
      ? `${args.pop()} | ${name} ${args.join(' ')}`
      : [name, ...args].join(' ')
  }

  private rarity(): string {
    const layout = this.string('layout')
    return this.oneOf(
      () => `dateInZone ${layout} ${this.seconds()} "${this.pick(zones)}"`,
      () => `mustToDate ${layout} (date ${this.below(4) ? layout : this.string('layout')} ${this.time()})`,
      () => `${this.time()}.${this.pick(timeMethods)}`,
      () => `(${this.time()}.Sub ${this.time()})${this.pick(['', '.Hours', '.Round 1000000000', '.Abs'])}`,
      () => `${this.time()}.AddDate ${this.below(5) - 2} ${this.below(40) - 20} ${this.below(80) - 40}`,
      () => `(semver "${this.version()}").${this.pick(versionMethods)}`,
      () => `durationRound ${this.string('duration')}`,
      () => `${this.pick(words('merge mergeOverwrite mustMerge'))} (deepCopy ${this.map(2)}) (deepCopy ${this.map(2)})`,
      () => `set ${this.map(1)} "k" ${this.value(1)}`,
    )
  }

  private pipeline(depth: number): string {
    const first = this.below(6) ? this.call(depth) : this.value(depth)
    return this.below(6) ? first : `${first} | ${this.pick(words('quote toJson toPrettyJson typeOf print not len'))}`
  }

  private action(inside: string): string {
    return this.pick(['{{', '{{ ', '{{- ']) + inside + this.pick(['}}', ' }}', ' -}}'])
  }

  private body(depth: number, isInLoop: boolean): string {
    const inner = (loops = isInLoop) => this.body(depth - 1, loops)
    const otherwise = (keyword: string) =>
      this.oneOf(
        () => '',
        () => this.action('else') + inner(),
        () => this.action(`else ${keyword} ${this.value(0)}`) + inner(),
      )
    const simple = [
      () => this.pick([' a ', '\n', 'é', ' \r\n\t', '{{/* c */}}', '{{- /* c */ -}}']),
      () => this.action(this.pick(fields)),
      () => this.action(`${this.pick(['$a', '$b'])} ${this.pick([':=', '='])} ${this.value(1)}`),
      () => this.action(isInLoop ? this.pick(['break', 'continue', '.']) : `template "t" ${this.value(0)}`),
    ]
    const condition = (keyword: string) => () =>
      this.action(`${keyword} ${this.pick(['', '', '$a := '])}${this.value(1)}`) +
      inner() +
      otherwise(keyword) +
      this.action('end')
    const loop = () => {
      const over = this.oneOf(
        () => this.list(1),
        () => this.map(1),
        () => this.pick(words('3 0 $.n $.m $.no $.nm $.s')),
      )
      const head = this.action(`range ${this.pick(['', '$a := ', '$a, $b := ', '$a = ', '$a, $b = '])}${over}`)
      return head + inner(true) + this.some(1, () => this.action('else') + inner()) + this.action('end')
    }
    return this.some(4, () =>
      this.oneOf(...simple, ...(depth > 0 ? [condition('if'), condition('with'), loop, loop] : [])),
    )
  }

  /** Breaks a template with a few stray or missing characters. */
  damage(text: string): string {
    const characters = Array.from(text)
    for (let edits = this.below(3); edits >= 0; edits--)
      characters.splice(
        this.below(characters.length + 1),
        this.below(3),
        this.some(2, () => this.pick(debris)),
      )
    return characters.join('')
  }

  next(): Case {
    const kind = this.below(10)
    const prelude = '{{$a := 1}}{{$b := "b"}}'
    if (kind < 6) return { text: prelude + this.action(kind ? this.pipeline(2) : this.rarity()) }
    const text = `{{${this.pick(['define "t"', 'block "t" .n'])}}}<{{.}}>{{end}}${prelude}${this.body(2, false)}`
    if (kind === 6) return { text, missingKey: this.pick(['zero', 'error'] as const) }
    if (kind === 7) return { text: text.replaceAll('{{', '<%').replaceAll('}}', '%>'), delimiters: ['<%', '%>'] }
    // A damaged number could make Go loop for ever.
    return { text: kind === 8 ? text : this.damage(text.replace(/\d{5,}|1e21/g, '4')) }
  }
}
