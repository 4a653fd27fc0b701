import { createPublicKey, generateKeyPair, type KeyObject } from 'node:crypto'
import { promisify } from 'node:util'
import type { RunContext } from '../../../index.js'
import { madeOnce } from './generator.js'

const KEY_BITS = 2048

/** On another thread, and in the namespace's turn, since it can take a second. */
export async function generateKey(ctx: RunContext, modulusLength: number): Promise<KeyObject> {
  using _turn = await ctx.heavy()
  return (await promisify(generateKeyPair)('rsa', { modulusLength })).privateKey
}

export const privatePem = (key: KeyObject): string => key.export({ type: 'pkcs1', format: 'pem' }).toString()

export function numbersOf(key: KeyObject): { exponent: Buffer; modulus: Buffer } {
  const { e = '', n = '' } = key.export({ format: 'jwk' })
  return { exponent: Buffer.from(e, 'base64url'), modulus: Buffer.from(n, 'base64url') }
}

/** RFC 4253, section 6.6. The modulus has its top bit set, and the zero before it keeps it positive. */
function authorizedKey(key: KeyObject): string {
  const { exponent, modulus } = numbersOf(key)
  const fields = [Buffer.from('ssh-rsa'), exponent, Buffer.concat([Buffer.of(0), modulus])]
  const sized = fields.flatMap((bytes) => [Buffer.of(0, 0, bytes.length >> 8, bytes.length & 255), bytes])
  return `ssh-rsa ${Buffer.concat(sized).toString('base64')}\n`
}

export const reconcileRsaKey = madeOnce(
  { type: 'Opaque', stringData: { 'key.pem': '$(privateKey)', 'pub.pem': '$(publicKey)' } },
  async (_, ctx) => {
    const key = await generateKey(ctx, KEY_BITS)
    const publicKey = createPublicKey(key).export({ type: 'spki', format: 'pem' }).toString()
    return { privateKey: privatePem(key), publicKey }
  },
)

export const reconcileSshKey = madeOnce(
  {
    type: 'kubernetes.io/ssh-auth',
    stringData: { 'ssh-privatekey': '$(privateKey)', 'ssh-authorizedkey': '$(authorizedKey)' },
  },
  async (_, ctx) => {
    const key = await generateKey(ctx, KEY_BITS)
    return { privateKey: privatePem(key), authorizedKey: authorizedKey(key) }
  },
)
