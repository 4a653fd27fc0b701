// Private keys, in the PEM forms that Sprig writes.
import { type KeyObject, createPrivateKey, createPublicKey, generateKeyPair } from 'node:crypto'
import { promisify } from 'node:util'
import { fail } from '../errors.js'
import { toBuffer } from '../values/bytes.js'

const generate = promisify(generateKeyPair)

export async function generateRsaKey(modulusLength: number): Promise<KeyObject> {
  return (await generate('rsa', { modulusLength })).privateKey
}

export const keyGenerators = new Map<string, () => Promise<KeyObject>>([
  ['rsa', () => generateRsaKey(4096)],
  ['dsa', async () => (await generate('dsa', { modulusLength: 2048, divisorLength: 256 })).privateKey],
  ['ecdsa', async () => (await generate('ec', { namedCurve: 'P-256' })).privateKey],
  ['ed25519', async () => (await generate('ed25519')).privateKey],
])

export function writePem(label: string, der: Buffer): string {
  return `-----BEGIN ${label}-----\n${der.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END ${label}-----\n`
}

/** The first block in the text. */
export function readPem(text: string): { label: string; der: Buffer; block: string } | undefined {
  const [block, label, body] =
    /^-----BEGIN ([^\r\n-]+)-----[ \t]*\r?\n([A-Za-z\d+/=\s]*)-----END \1-----/m.exec(text) ?? []
  return block && label ? { label, der: Buffer.from(body ?? '', 'base64'), block } : undefined
}

/** The elements of a DER sequence, each whole and as its content alone. */
function elements(sequence: Buffer): { whole: Buffer; content: Buffer }[] {
  const read = (der: Buffer): { whole: Buffer; content: Buffer } => {
    const first = der.readUInt8(1)
    const start = first < 0x80 ? 2 : 2 + (first & 0x7f)
    const end = start + (first < 0x80 ? first : der.readUIntBE(2, start - 2))
    return { whole: der.subarray(0, end), content: der.subarray(start, end) }
  }
  const found = []
  for (let rest = read(sequence).content; rest.length > 0;) {
    const element = read(rest)
    found.push(element)
    rest = rest.subarray(element.whole.length)
  }
  return found
}

/** OpenSSL's traditional form (version, p, q, g, y, x), which Node reads but cannot write. */
function traditionalDsa(key: KeyObject): Buffer {
  const [version, algorithm, secret] = elements(key.export({ type: 'pkcs8', format: 'der' }))
  const [, shared] = elements(createPublicKey(key).export({ type: 'spki', format: 'der' }))
  const parameters = algorithm && elements(algorithm.whole)[1]
  const parts = [version?.whole, parameters?.content, shared?.content.subarray(1), secret?.content]
  const body = Buffer.concat(parts as Buffer[])
  return Buffer.concat([Buffer.from([0x30, 0x82, body.length >> 8, body.length & 0xff]), body])
}

export function writePrivateKey(key: KeyObject): string {
  if (key.asymmetricKeyType === 'dsa') return writePem('DSA PRIVATE KEY', traditionalDsa(key))
  const type = key.asymmetricKeyType === 'rsa' ? 'pkcs1' : key.asymmetricKeyType === 'ec' ? 'sec1' : 'pkcs8'
  return key.export({ type, format: 'pem' }).toString()
}

export function readPrivateKey(text: string, complaint: string): KeyObject {
  const { label, block } = readPem(text) ?? fail(`${complaint}: no PEM data in input`)
  const algorithm = /^(?:(.+) )?PRIVATE KEY$/.exec(label)
  if (!algorithm) fail(`${complaint}: no private key data in PEM block of type ${label}`)
  if (![undefined, 'RSA', 'EC', 'DSA'].includes(algorithm[1])) fail(`${complaint}: invalid private key type ${label}`)
  try {
    return createPrivateKey(toBuffer(block))
  } catch {
    const step = algorithm[1] ? `parsing ${algorithm[1]} private key from PEM` : 'decoding PEM as PKCS#8'
    return fail(`${complaint}: ${step}: malformed key`)
  }
}
