import { randomBytes, randomInt, randomUUID } from 'node:crypto'
import { checkBytes, checkItems, spend } from '../budget.js'
import { fail } from '../errors.js'
import { decode, encode } from '../values/bytes.js'
import { type Functions, fn } from '../values/signature.js'
import { type Callable, int, wrap64 } from '../values/value.js'

const ascii = Array.from({ length: 95 }, (_, index) => String.fromCharCode(32 + index))

function randomText(allowed: RegExp): Callable {
  const alphabet = ascii.filter((character) => allowed.test(character))
  return fn(['int'], (count) => {
    checkItems(count)
    spend(Math.max(count, 0))
    return Array.from({ length: count }, () => alphabet[randomInt(alphabet.length)]).join('')
  })
}

function shuffle(bytes: string): string {
  checkItems(bytes.length)
  spend(bytes.length)
  const characters = Array.from(decode(bytes))
  for (let last = characters.length - 1; last > 0; last--) {
    const other = randomInt(last + 1)
    ;[characters[last], characters[other]] = [characters[other] as string, characters[last] as string]
  }
  return encode(characters.join(''))
}

export const randomFunctions: Functions = {
  randAlpha: randomText(/[a-z]/i),
  randAlphaNum: randomText(/[a-z\d]/i),
  randNumeric: randomText(/\d/),
  randAscii: randomText(/./),
  randBytes: fn(['int'], (count) => {
    if (count < 0) fail('runtime error: makeslice: len out of range')
    checkBytes((count * 4) / 3)
    return randomBytes(count).toString('base64')
  }),
  randInt: fn(['wideInt', 'wideInt'], (low, high) => {
    const range = wrap64(high - low)
    if (range <= 0n) fail('invalid argument to Intn')
    // 128 random bits leave no measurable bias in a 64-bit range.
    return int(wrap64(low + (BigInt(`0x${randomBytes(16).toString('hex')}`) % range)))
  }),
  shuffle: fn(['string'], shuffle),
  uuidv4: fn([], () => randomUUID()),
}
