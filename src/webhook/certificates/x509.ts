import { createPrivateKey, X509Certificate } from 'node:crypto'
import { isIP } from 'node:net'
import type { CertificatePair } from './types.js'

export const AUTHORITY_NAME = 'kube-deputy webhook CA'

/** Throws unless the key belongs to the pair's first certificate. */
export function readLeaf({ cert, key }: CertificatePair): X509Certificate {
  const leaf = new X509Certificate(cert)
  if (!leaf.checkPrivateKey(createPrivateKey(key))) throw new Error('the key belongs to another certificate')
  return leaf
}

export function tryReadLeaf(pair: CertificatePair): X509Certificate | undefined {
  try {
    return readLeaf(pair)
  } catch {
    return undefined
  }
}

/** The readable certificates of a PEM bundle. */
export function readBundle(pem: string): X509Certificate[] {
  return (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).flatMap((block) => {
    try {
      return [new X509Certificate(block)]
    } catch {
      return []
    }
  })
}

/** 0 when the certificate becomes valid, 1 when it expires. */
export function lifeUsed({ validFrom, validTo }: X509Certificate, now: number): number {
  return (now - Date.parse(validFrom)) / (Date.parse(validTo) - Date.parse(validFrom))
}

export function covers(certificate: X509Certificate, host: string): boolean {
  return (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host, { subject: 'never' })) !== undefined
}

export function hostsOf({ subjectAltName = '' }: X509Certificate): string[] {
  return subjectAltName.split(', ').flatMap((name) => /^(?:DNS|IP Address):(.+)$/.exec(name)?.[1] ?? [])
}
