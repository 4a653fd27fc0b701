// Signs certificates. Loaded on first use, since the X.509 library is slow to load.
import 'reflect-metadata'
import { type KeyObject, createPublicKey, randomBytes, webcrypto } from 'node:crypto'
import * as x509 from '@peculiar/x509'
import { fail } from '../errors.js'
import { writePem } from './keys.js'

export interface Issue {
  readonly commonName: string
  readonly addresses: readonly string[]
  readonly hostNames: readonly string[]
  readonly notBefore: Date
  readonly notAfter: Date
  readonly isAuthority: boolean
  readonly key: KeyObject
  /** Default: the certificate signs itself. */
  readonly signer: { readonly certificate: Buffer; readonly key: KeyObject } | undefined
}

const curves = new Map([
  ['prime256v1', { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' }],
  ['secp384r1', { name: 'ECDSA', namedCurve: 'P-384', hash: 'SHA-384' }],
  ['secp521r1', { name: 'ECDSA', namedCurve: 'P-521', hash: 'SHA-512' }],
])

function algorithmOf(key: KeyObject): { name: string } {
  if (key.asymmetricKeyType === 'rsa') return Object.assign({ name: 'RSASSA-PKCS1-v1_5' }, { hash: 'SHA-256' })
  if (key.asymmetricKeyType === 'ed25519') return { name: 'Ed25519' }
  return (
    curves.get(key.asymmetricKeyDetails?.namedCurve ?? '') ??
    fail('error creating certificate: x509: certificate private key does not implement crypto.Signer')
  )
}

async function extensionsOf(
  issue: Issue,
  publicKey: x509.PublicKey,
  parent?: x509.X509Certificate,
): Promise<x509.Extension[]> {
  const { keyEncipherment, digitalSignature, keyCertSign } = x509.KeyUsageFlags
  const extensions: x509.Extension[] = [
    new x509.KeyUsagesExtension(keyEncipherment | digitalSignature | (issue.isAuthority ? keyCertSign : 0), true),
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth]),
    new x509.BasicConstraintsExtension(issue.isAuthority, undefined, true),
  ]
  if (issue.isAuthority) extensions.push(await x509.SubjectKeyIdentifierExtension.create(publicKey))
  const authorityId = parent?.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId
  if (authorityId) extensions.push(new x509.AuthorityKeyIdentifierExtension(authorityId))
  const names = [
    ...issue.hostNames.map((value) => ({ type: 'dns', value }) as const),
    ...issue.addresses.map((value) => ({ type: 'ip', value }) as const),
  ]
  if (names.length > 0) extensions.push(new x509.SubjectAlternativeNameExtension(names, !issue.commonName))
  return extensions
}

/** Gives the certificate in PEM. */
export async function issueCertificate(issue: Issue): Promise<string> {
  const signer = issue.signer?.key ?? issue.key
  const signingAlgorithm = algorithmOf(signer)
  if (issue.key.asymmetricKeyType === 'dsa')
    fail('error creating certificate: x509: unsupported public key type: *dsa.PublicKey')
  const pkcs8 = signer.export({ type: 'pkcs8', format: 'der' })
  const publicKey = new x509.PublicKey(createPublicKey(issue.key).export({ type: 'spki', format: 'der' }))
  const parent = issue.signer && new x509.X509Certificate(new Uint8Array(issue.signer.certificate))
  // Given as a typed string, so that no character of the name is read as the syntax of one.
  const subject = new x509.Name(issue.commonName ? [{ CN: [{ utf8String: issue.commonName }] }] : [])
  const certificate = await x509.X509CertificateGenerator.create({
    serialNumber: `01${randomBytes(15).toString('hex')}`,
    subject,
    issuer: parent?.subjectName ?? subject,
    notBefore: issue.notBefore,
    notAfter: issue.notAfter,
    publicKey,
    signingAlgorithm,
    signingKey: await webcrypto.subtle.importKey('pkcs8', pkcs8, signingAlgorithm, false, ['sign']),
    extensions: await extensionsOf(issue, publicKey, parent),
  })
  return writePem('CERTIFICATE', Buffer.from(certificate.rawData))
}
