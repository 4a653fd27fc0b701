import 'reflect-metadata'
import { createPrivateKey, KeyObject, randomBytes, webcrypto } from 'node:crypto'
import { isIP } from 'node:net'
import * as x509 from '@peculiar/x509'
import type { CertificatePair } from './types.js'
import { AUTHORITY_NAME } from './x509.js'

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' }
const LONGEST_BACKDATING_MS = 3_600_000

export interface Validity {
  readonly now: number
  /** The time by whoever will check the certificate, if that is known. */
  readonly serverNow?: number | undefined
  readonly lifetimeMs: number
}

interface Request extends Validity {
  readonly name: string
  readonly extensions: readonly x509.Extension[]
  /** Default: it signs itself. */
  readonly authority?: CertificatePair
}

async function issue({
  name,
  extensions,
  authority,
  now,
  serverNow = now,
  lifetimeMs,
}: Request): Promise<CertificatePair> {
  const { subtle } = webcrypto
  const { publicKey, privateKey } = await subtle.generateKey(ALGORITHM, true, ['sign', 'verify'])
  const issuer = authority && new x509.X509Certificate(authority.cert)
  const issuerKey = authority && createPrivateKey(authority.key).export({ type: 'pkcs8', format: 'der' })
  const subject = `CN=${name} ${randomBytes(4).toString('hex')}`
  const certificate = await x509.X509CertificateGenerator.create({
    serialNumber: `01${randomBytes(15).toString('hex')}`,
    subject,
    issuer: issuer?.subjectName ?? subject,
    // Another API server's clock may be further behind.
    notBefore: new Date(Math.min(now, serverNow) - Math.min(lifetimeMs / 100, LONGEST_BACKDATING_MS)),
    notAfter: new Date(now + lifetimeMs),
    publicKey,
    signingKey: issuerKey ? await subtle.importKey('pkcs8', issuerKey, ALGORITHM, false, ['sign']) : privateKey,
    signingAlgorithm: ALGORITHM,
    extensions: [
      ...extensions,
      await x509.SubjectKeyIdentifierExtension.create(publicKey),
      await x509.AuthorityKeyIdentifierExtension.create(issuer?.publicKey ?? publicKey),
    ],
  })
  const key = KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }).toString()
  return { cert: `${certificate.toString('pem')}\n`, key }
}

export function issueAuthority(validity: Validity): Promise<CertificatePair> {
  const extensions = [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ]
  return issue({ ...validity, name: AUTHORITY_NAME, extensions })
}

export function issueLeaf(
  authority: CertificatePair,
  hosts: readonly string[],
  validity: Validity,
): Promise<CertificatePair> {
  const extensions = [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }))),
  ]
  return issue({ ...validity, name: 'kube-deputy webhook', extensions, authority })
}
