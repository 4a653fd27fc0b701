import { createCipheriv, createDecipheriv, createHash, createHmac, randomBytes, scrypt } from 'node:crypto'
import { spend } from '../budget.js'
import { fail } from '../errors.js'
import { decode, fromBuffer, toBuffer } from '../values/bytes.js'
import { type Functions, fn } from '../values/signature.js'
import type { Callable, Int } from '../values/value.js'
import { decodeBase64 } from './encoding.js'
import { offThread } from './worker.js'

/** What a key derivation or a 2048-bit key costs: a hundred fit in a render by default. */
export const slowHashSteps = 100_000

function digest(algorithm: string): Callable {
  return fn(['string'], (bytes) => createHash(algorithm).update(bytes, 'latin1').digest('hex'))
}

function adler32(bytes: string): string {
  let [low, high] = [1, 0]
  for (let at = 0; at < bytes.length; at++) {
    low = (low + bytes.charCodeAt(at)) % 65521
    high = (high + low) % 65521
  }
  return String(high * 65536 + low)
}

async function bcrypt(password: string): Promise<string> {
  if (password.length > 72) return 'failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes'
  spend(slowHashSteps)
  // Go writes version 2a, which is the same algorithm at these lengths.
  return offThread(
    'bcryptjs',
    (library: typeof import('bcryptjs'), text: string) =>
      library.hashSync(text, library.genSaltSync(10).replace('2b', '2a')),
    decode(password),
  )
}

function aesKey(password: string): Buffer {
  return toBuffer(password.slice(0, 32).padEnd(32, '\0'))
}

function encryptAes(password: string, plaintext: string): string {
  if (!plaintext) return ''
  const iv = randomBytes(16)
  const cipher = createCipheriv('aes-256-cbc', aesKey(password), iv)
  return Buffer.concat([iv, cipher.update(toBuffer(plaintext)), cipher.final()]).toString('base64')
}

/** Sprig trusts the last byte for the padding's length, so a wrong password gives an error or noise. */
function decryptAes(password: string, encoded: string): string {
  if (!encoded) return ''
  const data = toBuffer(decodeBase64(encoded))
  const capacity = Math.floor(encoded.length / 4) * 3
  if (capacity < 16) fail(`runtime error: slice bounds out of range [:16] with capacity ${capacity}`)
  if (data.length < 16) fail(`runtime error: slice bounds out of range [16:${data.length}]`)
  if (data.length % 16 !== 0) fail('crypto/cipher: input not full blocks')
  const decipher = createDecipheriv('aes-256-cbc', aesKey(password), data.subarray(0, 16)).setAutoPadding(false)
  const padded = decipher.update(data.subarray(16))
  const length = padded.length - (padded.at(-1) ?? fail('runtime error: index out of range [-1]'))
  return length < 0
    ? fail(`runtime error: slice bounds out of range [:${length}]`)
    : fromBuffer(padded.subarray(0, length))
}

// The Master Password algorithm, version 3. A shape's letters say which characters may stand at each place.
const longSyllables = ['vvv', 'cvv', 'vcv', 'vvc', 'ccv', 'vcc', 'cvc']
const passwordShapes = new Map([
  ['maximum', [`ano${'x'.repeat(17)}`, `a${'x'.repeat(17)}no`]],
  [
    'long',
    longSyllables.flatMap((endings) => {
      const syllables = Array.from(endings, (ending) => `Cvc${ending}`)
      return [1, 2, 3].map((place) => syllables.toSpliced(place, 0, 'no').join(''))
    }),
  ],
  ['medium', ['CvcnoCvc', 'CvcCvcno']],
  ['short', ['Cvcn']],
  ['basic', ['aaanaaan', 'aannaaan', 'aaannaaa']],
  ['pin', ['nnnn']],
])
const consonants = 'bcdfghjklmnpqrstvwxyz'
const letters = `AEIOUaeiou${consonants.toUpperCase()}${consonants}`
const passwordCharacters: Readonly<Record<string, string>> = {
  C: consonants.toUpperCase(),
  c: consonants,
  v: 'aeiou',
  a: letters,
  n: '0123456789',
  o: "@&%?,=[]_:-+*$#!'^~;()/.",
  x: `${letters}0123456789!@#$%^&*()`,
}

function uint32(value: number): Buffer {
  return Buffer.from(value.toString(16).padStart(8, '0'), 'hex')
}

function scoped(name: string): Buffer {
  return Buffer.concat([toBuffer('com.lyndir.masterpassword'), uint32(name.length), toBuffer(name)])
}

async function derivePassword(
  counter: Int,
  type: string,
  password: string,
  user: string,
  site: string,
): Promise<string> {
  const shapes = passwordShapes.get(type)
  if (!shapes) return `cannot find password template ${type}`
  spend(slowHashSteps)
  const key = await new Promise<Buffer>((resolve, reject) => {
    const cost = { N: 32768, r: 8, p: 2, maxmem: 2 ** 26 }
    scrypt(toBuffer(password), scoped(user), 64, cost, (error, derived) => (error ? reject(error) : resolve(derived)))
  })
  const seed = createHmac('sha256', key)
    .update(scoped(site))
    .update(uint32(Number(counter.value)))
    .digest()
  const choose = (from: ArrayLike<string>, place: number): string => from[seed.readUInt8(place) % from.length] as string
  return Array.from(choose(shapes, 0), (kind, place) => choose(passwordCharacters[kind] as string, place + 1)).join('')
}

export const cryptoFunctions: Functions = {
  sha1sum: digest('sha1'),
  sha256sum: digest('sha256'),
  sha512sum: digest('sha512'),
  adler32sum: fn(['string'], adler32),
  bcrypt: fn(['string'], bcrypt),
  htpasswd: fn(['string', 'string'], async (user, password) =>
    user.includes(':') ? `invalid username: ${user}` : `${user}:${await bcrypt(password)}`,
  ),
  encryptAES: fn(['string', 'string'], encryptAes),
  decryptAES: fn(['string', 'string'], decryptAes),
  derivePassword: fn(['uint32', 'string', 'string', 'string', 'string'], derivePassword),
}
