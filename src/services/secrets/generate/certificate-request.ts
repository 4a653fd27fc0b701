import { TerminalError } from '../../../index.js'
import type { Certificate } from '../kinds.js'

/** What a certificate is made from, as secretgen-controller records it in the Secret. */
export interface Request {
  readonly CommonName: string
  readonly Organization: string
  readonly AlternativeNames: readonly string[] | null
  readonly IsCA: boolean
  readonly CAName: string
  readonly ExtKeyUsage: readonly string[] | null
  readonly Duration: number
}

export const REQUEST = 'secretgen.k14s.io/generate-inputs'

const MOST_NAMES = 1000
const LONGEST_NAME = 1024
const MOST_DAYS = 100_000

const listOrNull = (list: readonly string[] | null | undefined): readonly string[] | null =>
  list?.length ? list : null

export function requestOf({ spec = {} }: Certificate): Request {
  const { isCA = false, caRef, commonName = '', organization, alternativeNames = [], extendedKeyUsage = [] } = spec
  const fail = (why: string): never => {
    throw new TerminalError(why)
  }
  if (caRef ? !caRef.name : !isCA) fail('spec.caRef.name is required, except for a CA that signs itself')
  if (Number(spec.duration) > MOST_DAYS) fail(`spec.duration is over ${MOST_DAYS} days`)
  if (alternativeNames.length > MOST_NAMES) fail(`spec.alternativeNames has over ${MOST_NAMES} names`)
  if ([commonName, organization ?? '', ...alternativeNames].some((name) => name.length > LONGEST_NAME))
    fail(`a name is over ${LONGEST_NAME} characters`)
  if (!isCA && alternativeNames.some((name) => !/^[!-~]+$/.test(name)))
    fail('spec.alternativeNames must be addresses or DNS names, in ASCII')
  if (!isCA && extendedKeyUsage.some((usage) => usage !== 'server_auth' && usage !== 'client_auth'))
    fail('spec.extendedKeyUsage may have only server_auth and client_auth')
  return {
    CommonName: commonName,
    Organization: organization || 'secretgen',
    AlternativeNames: listOrNull(alternativeNames),
    IsCA: isCA,
    CAName: caRef ? 'unused-but-not-empty' : '',
    ExtKeyUsage: listOrNull(extendedKeyUsage),
    Duration: Number(spec.duration ?? 0),
  }
}

export function recordedRequest(text = ''): Request | undefined {
  try {
    const request = JSON.parse(text) as Request
    const { AlternativeNames, ExtKeyUsage } = request
    return { ...request, AlternativeNames: listOrNull(AlternativeNames), ExtKeyUsage: listOrNull(ExtKeyUsage) }
  } catch {
    return undefined
  }
}
