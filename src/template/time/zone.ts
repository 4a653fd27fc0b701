import { spend } from '../budget.js'
import { fn } from '../values/signature.js'
import { type Callable, Struct } from '../values/value.js'

/** Go's `*time.Location`. */
export class Zone extends Struct {
  constructor(
    readonly name: string,
    /** Seconds east of UTC. */
    readonly offsetAt: (seconds: bigint) => number,
    readonly abbreviationAt: (seconds: bigint) => string,
  ) {
    super('*time.Location')
  }

  override describe(): string {
    return this.name
  }

  override method(name: string): Callable | undefined {
    return name === 'String' ? fn([], () => this.name) : undefined
  }

  /** The instant at which clocks here show `wallSeconds`. In a gap or an overlap, the choice is Go's. */
  instantOf(wallSeconds: bigint): bigint {
    const guess = wallSeconds - BigInt(this.offsetAt(wallSeconds))
    return wallSeconds - BigInt(this.offsetAt(guess))
  }
}

export function fixedZone(name: string, offset: number): Zone {
  return new Zone(
    name,
    () => offset,
    () => name,
  )
}

export const utc = fixedZone('UTC', 0)

// Intl has offsets, but not the tz database's abbreviations. Each row: zones, then `hours east=abbreviation`.
const abbreviations: readonly (readonly [RegExp, string])[] = [
  [/^(Etc\/)?(UTC|UCT|Universal|Zulu)$/, '0=UTC'],
  [/^(Etc\/)?(GMT|Greenwich)/, '0=GMT'],
  [/London|Belfast|Jersey|Guernsey|Isle_of_Man|^GB/, '0=GMT 1=BST'],
  [/Dublin|^Eire/, '0=GMT 1=IST'],
  [/Lisbon|Canary|Madeira|Fa?eroe|Faroe|^Portugal|^WET/, '0=WET 1=WEST'],
  [/Moscow|Simferopol|Kirov|Volgograd/, '3=MSK'],
  [/Istanbul|Minsk|Samara|Saratov|Astrakhan|Ulyanovsk|Casablanca|El_Aaiun/, ''],
  [/Athens|Bucharest|Chisinau|Helsinki|Kaliningrad|Kiev|Kyiv|Mariehamn|Riga|Sofia|Tallinn|Vilnius/, '2=EET 3=EEST'],
  [/Nicosia|Famagusta|Beirut|Gaza|Hebron|Cairo|Tripoli|^Egypt|^EET/, '2=EET 3=EEST'],
  [/^Europe\/|Algiers|Tunis|Ceuta|Longyearbyen|^Poland|^CET/, '1=CET 2=CEST'],
  [/Johannesburg|Maseru|Mbabane/, '2=SAST'],
  [/^Africa\/|Reykjavik|St_Helena|Danmarkshavn|Antananarivo|Comoro|Mayotte/, '0=GMT 1=WAT 2=CAT 3=EAT'],
  [/Jerusalem|Tel_Aviv|^Israel/, '2=IST 3=IDT'],
  [/Kolkata|Calcutta/, '5.5=IST'],
  [/Karachi/, '5=PKT'],
  [/Shanghai|Chongqing|Taipei|Maca[ou]|^PRC/, '8=CST 9=CDT'],
  [/Hong_?[Kk]ong/, '8=HKT'],
  [/Manila/, '8=PST'],
  [/Tokyo|^Japan/, '9=JST'],
  [/Seoul|Pyongyang|^ROK/, '9=KST'],
  [/Jakarta|Pontianak|Makassar|Jayapura/, '7=WIB 8=WITA 9=WIT'],
  [/^Australia\/(?!Lord_Howe)|Macquarie/, '8=AWST 9.5=ACST 10=AEST 10.5=ACDT 11=AEDT'],
  [/Auckland|McMurdo|^NZ$/, '12=NZST 13=NZDT'],
  [/Guam|Saipan/, '10=ChST'],
  [/Pago_Pago|Midway/, '-11=SST'],
  [/St_Johns|Newfoundland/, '-3.5=NST -2.5=NDT'],
  [/Havana|^Cuba/, '-5=CST -4=CDT'],
  [/Hermosillo|Mazatlan|Whitehorse|Dawson$/, '-7=MST -6=MDT'],
]

/** What the tz database writes for a zone without letters: `+08`, `+0545`. */
function numericAbbreviation(offset: number): string {
  const minutes = Math.trunc(Math.abs(offset) / 60)
  const digits = String(Math.trunc(minutes / 60) * 100 + (minutes % 60)).padStart(4, '0')
  return (offset < 0 ? '-' : '+') + digits.replace(/00$/, '')
}

function zoneReader(timeZone: string, timeZoneName: 'short' | 'longOffset'): (seconds: bigint) => string {
  const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName })
  return (seconds) => {
    spend(16)
    const parts = format.formatToParts(Math.max(-8e12, Math.min(8e12, Number(seconds))) * 1000)
    return parts.find((part) => part.type === 'timeZoneName')?.value ?? ''
  }
}

function intlZone(name: string, timeZone: string): Zone {
  const readOffset = zoneReader(timeZone, 'longOffset')
  const readName = zoneReader(timeZone, 'short')
  const known = abbreviations.find(([zones]) => zones.test(timeZone))?.[1].split(' ')
  const offsetAt = (seconds: bigint): number => {
    const [, sign, hours = 0, minutes = 0, rest = 0] = /([+-])(\d+):(\d+)(?::(\d+))?/.exec(readOffset(seconds)) ?? []
    return (sign === '-' ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(rest))
  }
  return new Zone(name, offsetAt, (seconds) => {
    const offset = offsetAt(seconds)
    if (offset % 60 !== 0) return 'LMT'
    const letters = known
      ? known.find((entry) => entry.startsWith(`${offset / 3600}=`))?.split('=')[1]
      : /^[A-Z]+$/.exec(readName(seconds))?.[0]
    return letters?.replace(/^HA(?=[SD]T)/, 'H') ?? numericAbbreviation(offset)
  })
}

const zones = new Map<string, Zone>()

/** `Local`, or a name in the tz database. */
export function loadZone(name: string): Zone | undefined {
  if (name === '' || name === 'UTC') return utc
  const key = name === 'Local' ? `Local ${process.env['TZ']}` : name
  let zone = zones.get(key)
  if (zone) return zone
  // Intl also takes lower case and bare offsets, which Go does not.
  if (!/^[A-Z][\w+-]{1,30}(\/[A-Z][\w+-]{1,30}){0,2}$/.test(name)) return undefined
  spend(1000)
  try {
    zone = intlZone(name, name === 'Local' ? (new Intl.DateTimeFormat().resolvedOptions().timeZone ?? 'UTC') : name)
  } catch (error) {
    if (error instanceof RangeError) return undefined
    throw error
  }
  if (zones.size >= 100) zones.clear()
  zones.set(key, zone)
  return zone
}

export function localZone(): Zone {
  return loadZone('Local') ?? utc
}
