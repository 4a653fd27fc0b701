/** Integers are `bigint` and floats `number`, since Go tells them apart. */
export type Scalar = string | boolean | bigint | number | null

const WORDS = new Map<string, Scalar>(
  (
    [
      [null, ['', '~', 'null', 'Null', 'NULL']],
      [true, ['true', 'True', 'TRUE']],
      [false, ['false', 'False', 'FALSE']],
      [NaN, ['.nan', '.NaN', '.NAN']],
      [Infinity, ['.inf', '.Inf', '.INF', '+.inf', '+.Inf', '+.INF']],
      [-Infinity, ['-.inf', '-.Inf', '-.INF']],
    ] as const
  ).flatMap(([value, words]) => words.map((word) => [word, value] as const)),
)

const INTEGER = /^([-+]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+|0|[1-9]\d*)$/i
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i
const TIME = /^(\d{4})-(\d\d?)-(\d\d?)(?:([Tt]| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,](\d+))?(Z|[-+]\d\d:\d\d)?)?$/

/** An integer as Go writes it, with any base prefix: `010` is 8. */
export function parseInteger(text: string): bigint | undefined {
  const [, sign, digits] = (text.length < 100 && INTEGER.exec(text)) || []
  if (digits === undefined) return undefined
  const value = BigInt(/^0\d/.test(digits) ? `0o${digits}` : digits)
  return sign === '-' ? -value : value
}

/** The RFC 3339 form, which is how a YAML timestamp reaches JSON. */
function parseTime(text: string): string | undefined {
  const match = TIME.exec(text)
  if (!match) return undefined
  const [, year, month = '', day = '', separator, hour = '0', minute = '0', second = '0', fraction = '', zone] = match
  if (separator !== undefined && separator.startsWith(' ') === (zone !== undefined)) return undefined
  const [mm, dd, ...clock] = [month, day, hour, minute, second].map((part) => part.padStart(2, '0'))
  const local = `${year}-${mm}-${dd}T${clock.join(':')}`
  const date = new Date(`${local}Z`)
  if (Number.isNaN(date.getTime()) || !date.toISOString().startsWith(local)) return undefined
  const nanos = fraction.slice(0, 9).replace(/0+$/, '')
  return `${local}${nanos && `.${nanos}`}${zone === undefined || zone.endsWith('00:00') ? 'Z' : zone}`
}

function resolveUndated(text: string): Scalar {
  const word = WORDS.get(text)
  if (word !== undefined) return word
  if (!/^[-+.\d]/.test(text)) return text
  const bare = text.replace(text.startsWith('.') ? /(?<=\d)_(?=\d)/g : /_/g, '')
  const integer = parseInteger(bare)
  if (integer !== undefined && integer >= -(2n ** 63n) && integer < 2n ** 64n) return integer
  return FLOAT.test(bare) && Number.isFinite(Number(bare)) ? Number(bare) : text
}

/** What an unquoted scalar means to Go's yaml.v3, which follows neither YAML 1.1 nor 1.2. */
export function resolvePlain(text: string): Scalar {
  return parseTime(text) ?? resolveUndated(text)
}

const OLD_BOOLEAN = /^(?:[yYnN]|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF)$/
const BASE_60 = /^[-+]?\d[\d_]*(?::[0-5]?\d)+(?:\.[\d_]*)?$/

/** What it means to kubectl: `yes` is true and `0644` is octal, while dates and `12:30` stay text. */
export function resolveAsKubectl(text: string): Scalar {
  return OLD_BOOLEAN.test(text) ? /^(?:y|on)/i.test(text) : resolveUndated(text)
}

/** Whether some YAML parser would take the bare text for anything but a string. */
export function resemblesOtherType(text: string): boolean {
  return resolvePlain(text) !== text || parseTime(text) !== undefined || OLD_BOOLEAN.test(text) || BASE_60.test(text)
}

/** Go's shortest `%g`. */
export function formatFloat(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? '.nan' : value > 0 ? '.inf' : '-.inf'
  const [digits, power] = value.toExponential().split('e')
  const exponent = Number(power)
  if (exponent >= -4 && exponent < 6) return String(value)
  return `${digits}e${exponent < 0 ? '-' : '+'}${String(Math.abs(exponent)).padStart(2, '0')}`
}
