import { type KeyObject, X509Certificate } from 'node:crypto'
import { isIP } from 'node:net'
import { activeBudget, checkItems, spend } from '../budget.js'
import { attempt, fail } from '../errors.js'
import { show } from '../format/print.js'
import { quote } from '../format/quote.js'
import { decode } from '../values/bytes.js'
import { type Functions, fn } from '../values/signature.js'
import { type List, Struct, type Value, wrap64 } from '../values/value.js'
import { slowHashSteps } from './crypto.js'
import { decodeBase64 } from './encoding.js'
import type { Issue } from './issue.js'
import { generateRsaKey, keyGenerators, readPem, readPrivateKey, writePrivateKey } from './keys.js'

interface Request {
  readonly name: string
  readonly days: bigint
  /** Absent for an authority. */
  readonly names?: readonly [addresses: List, hosts: List]
  readonly authority?: Struct
  /** In PEM. Default: a new 2048-bit RSA key. */
  readonly key?: string
}

function pair(certificate: string, key: string): Struct {
  return new Struct('sprig.certificate', new Map(Object.entries({ Cert: certificate, Key: key })))
}

function readCertificate(text: string, which: string): X509Certificate {
  const { der } = readPem(text) ?? fail('unable to decode certificate')
  try {
    return new X509Certificate(der)
  } catch {
    return fail(`error parsing certificate: ${which}.Bytes: x509: malformed certificate`)
  }
}

function signerOf({ fields }: Struct): Issue['signer'] {
  const certificate = readCertificate(show(fields.get('Cert')), 'decodedSignerCert')
  const key = readPrivateKey(show(fields.get('Key')), 'error parsing private key')
  if (certificate.checkPrivateKey(key)) return { certificate: certificate.raw, key }
  return fail("error creating certificate: x509: provided PrivateKey doesn't match parent's PublicKey")
}

function addressOf(value: Value): string {
  if (typeof value !== 'string') fail(`error parsing ip: ${show(value)} is not a string`)
  if (!isIP(value) || value.includes('%')) fail(`error parsing ip: ${value}`)
  return value.replace(/^::ffff:(?=\d+\.)/i, '')
}

function hostNameOf(value: Value): string {
  if (typeof value !== 'string') fail(`error processing alternate dns name: ${show(value)} is not a string`)
  if (/[\x80-\xff]/.test(value))
    fail(`error creating certificate: x509: ${quote(value)} cannot be encoded as an IA5String`)
  return value
}

async function generate({ name, days, names, authority, key: pem }: Request): Promise<Struct> {
  const given: KeyObject | undefined = pem === undefined ? pem : readPrivateKey(pem, 'parsing private key')
  const signer = authority && signerOf(authority)
  const addresses = names?.[0].items.map(addressOf) ?? []
  const hostNames = names?.[1].items.map(hostNameOf) ?? []
  // Encoding is slow, and does not pause.
  const size = [name, ...addresses, ...hostNames].reduce((sum, text) => sum + 500 + text.length, 0)
  checkItems(size)
  spend(size + (given ? slowHashSteps / 10 : slowHashSteps))
  const now = activeBudget().now()
  const lifeMs = Number(wrap64(days * 86_400_000_000_000n) / 1_000_000n)
  const [{ issueCertificate }, key] = await Promise.all([import('./issue.js'), given ?? generateRsaKey(2048)])
  const validity = { notBefore: new Date(now), notAfter: new Date(now + lifeMs) }
  const issue = { commonName: decode(name), addresses, hostNames, ...validity, isAuthority: !names, key, signer }
  return pair(await issueCertificate(issue), writePrivateKey(key))
}

function buildCustomCert(encodedCertificate: string, encodedKey: string): Struct {
  const decoded = (text: string, what: string): string =>
    attempt(
      () => decodeBase64(text),
      () => fail(`unable to decode base64 ${what}`),
    )
  const certificate = decoded(encodedCertificate, 'certificate')
  const key = decoded(encodedKey, 'private key')
  spend(1000)
  readCertificate(certificate, 'decodedCert')
  readPrivateKey(key, 'error parsing private key')
  return pair(certificate, key)
}

async function genPrivateKey(type: string): Promise<string> {
  const generator = keyGenerators.get(type || 'rsa')
  if (!generator) return `Unknown type ${type}`
  spend(type === 'ecdsa' || type === 'ed25519' ? 1000 : 5 * slowHashSteps)
  return writePrivateKey(await generator())
}

const leaf = ['string', 'list', 'list', 'wideInt'] as const

export const certificateFunctions: Functions = {
  genPrivateKey: fn(['string'], genPrivateKey),
  buildCustomCert: fn(['string', 'string'], buildCustomCert),
  genCA: fn(['string', 'wideInt'], (name, days) => generate({ name, days })),
  genCAWithKey: fn(['string', 'wideInt', 'string'], (name, days, key) => generate({ name, days, key })),
  genSelfSignedCert: fn(leaf, (name, ips, hosts, days) => generate({ name, days, names: [ips, hosts] })),
  genSelfSignedCertWithKey: fn([...leaf, 'string'], (name, ips, hosts, days, key) =>
    generate({ name, days, names: [ips, hosts], key }),
  ),
  genSignedCert: fn([...leaf, 'sprig.certificate'], (name, ips, hosts, days, authority) =>
    generate({ name, days, names: [ips, hosts], authority }),
  ),
  genSignedCertWithKey: fn([...leaf, 'sprig.certificate', 'string'], (name, ips, hosts, days, authority, key) =>
    generate({ name, days, names: [ips, hosts], authority, key }),
  ),
}
