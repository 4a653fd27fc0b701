// Signs a certificate. Loaded on first use, since the X.509 library is slow to load.
import 'reflect-metadata'
import { createPublicKey, hash, type KeyObject, randomBytes, webcrypto, X509Certificate } from 'node:crypto'
import { isIP } from 'node:net'
import * as x509 from '@peculiar/x509'
import { TerminalError } from '../../../index.js'
import type { Request } from './certificate-request.js'
import { numbersOf } from './keys.js'

export interface Authority {
  readonly certificate: X509Certificate
  readonly key: KeyObject
}

const DAY_MS = 86_400_000
/** Whoever checks the certificate may have a clock that is behind. */
const BACKDATING_MS = 60_000
const ALGORITHMS: Readonly<Record<string, { name: string; namedCurve?: string; hash?: string }>> = {
  rsa: { name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256' },
  prime256v1: { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' },
  secp384r1: { name: 'ECDSA', namedCurve: 'P-384', hash: 'SHA-384' },
  secp521r1: { name: 'ECDSA', namedCurve: 'P-521', hash: 'SHA-512' },
  ed25519: { name: 'Ed25519' },
}

/**
 * The bytes that secretgen-controller gives it, country and all. Go matches a leaf to a renewed CA by these bytes, and
 * servers authorise clients by the whole name.
 */
function subjectOf({ Organization, CommonName }: Request): x509.Name {
  const parts = Object.entries({ C: 'USA', O: Organization, CN: CommonName }).filter(([, text]) => text)
  const typed = (text: string): x509.JsonAttributeObject =>
    /^[A-Za-z\d '()+,./:=?-]*$/.test(text) ? { printableString: text } : { utf8String: text }
  return new x509.Name(parts.map(([type, text]) => ({ [type]: [typed(text)] })))
}

function generalName(value: string): x509.JsonGeneralName {
  if (!isIP(value) || value.includes('%')) return { type: 'dns', value }
  if (isIP(value) === 4) return { type: 'ip', value }
  // The library misreads IPv4 within IPv6. Go makes a mapped address a plain one.
  const mapped = /^::ffff:([\d.]+\.\d+)$/i.exec(value)?.[1]
  return { type: 'ip', value: mapped ?? new URL(`http://[${value}]`).hostname.slice(1, -1) }
}

function usesOf({ IsCA, AlternativeNames, ExtKeyUsage }: Request): x509.Extension[] {
  const { keyCertSign, cRLSign, digitalSignature, keyEncipherment } = x509.KeyUsageFlags
  if (IsCA) return [new x509.KeyUsagesExtension(keyCertSign | cRLSign, true)]
  const { clientAuth, serverAuth } = x509.ExtendedKeyUsage
  const usages = new Set((ExtKeyUsage ?? ['']).map((usage) => (usage === 'client_auth' ? clientAuth : serverAuth)))
  const names = AlternativeNames?.map(generalName)
  return [
    new x509.KeyUsagesExtension(digitalSignature | keyEncipherment, true),
    new x509.ExtendedKeyUsageExtension([...usages]),
    ...(names ? [new x509.SubjectAlternativeNameExtension(names)] : []),
  ]
}

export async function issue(
  request: Request,
  key: KeyObject,
  authority: Authority | undefined,
  now: Date,
): Promise<X509Certificate> {
  const signer = authority?.key ?? key
  const algorithm = ALGORITHMS[signer.asymmetricKeyDetails?.namedCurve ?? signer.asymmetricKeyType ?? '']
  if (!algorithm) throw new TerminalError("the CA's key is not RSA, ECDSA or Ed25519")
  const parent = authority && new x509.X509Certificate(new Uint8Array(authority.certificate.raw))
  // As secretgen-controller derives it, since its leaves name their CA by it.
  const keyId = hash('sha1', numbersOf(key).modulus)
  const parentId = parent ? parent.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId : keyId
  const subject = subjectOf(request)
  const pkcs8 = signer.export({ type: 'pkcs8', format: 'der' })
  const certificate = await x509.X509CertificateGenerator.create({
    serialNumber: `01${randomBytes(15).toString('hex')}`,
    subject,
    issuer: parent?.subjectName ?? subject,
    notBefore: new Date(now.getTime() - BACKDATING_MS),
    notAfter: new Date(now.getTime() + (request.Duration > 0 ? request.Duration : 365) * DAY_MS),
    publicKey: new x509.PublicKey(createPublicKey(key).export({ type: 'spki', format: 'der' })),
    signingAlgorithm: algorithm,
    signingKey: await webcrypto.subtle.importKey('pkcs8', pkcs8, algorithm, false, ['sign']),
    extensions: [
      ...usesOf(request),
      new x509.BasicConstraintsExtension(request.IsCA, undefined, true),
      new x509.SubjectKeyIdentifierExtension(keyId),
      ...(parentId ? [new x509.AuthorityKeyIdentifierExtension(parentId)] : []),
    ],
  })
  return new X509Certificate(Buffer.from(certificate.rawData))
}
