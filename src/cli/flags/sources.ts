// How the sources of Apps are fetched, by the service and by its preview.
import { X509Certificate } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { ConfigError, toError } from '../../core/errors.js'
import { createAddressCheck, type PackagesOptions } from '../../services/packages/index.js'
import { type FlagValues, flag } from './flags.js'

export const sourceFlags = {
  'allow-addresses': flag.list([], 'addresses or ranges that sources may have even if loopback, link-local or denied'),
  'deny-addresses': flag.list([], 'more addresses or ranges that sources and kubeconfigs may not have'),
  'source-ca-file': flag.optional('PEM certificates to trust for sources, beside the usual roots'),
  'step-timeout': flag.duration('2m', 'the time limit of one fetch entry or template step'),
}

function readCertificates(path: string): string {
  try {
    const pem = readFileSync(path, 'utf8')
    new X509Certificate(pem)
    return pem
  } catch (error) {
    throw new ConfigError(`cannot read PEM certificates from --source-ca-file ${path}: ${toError(error).message}`)
  }
}

export function sourceOptions(
  flags: FlagValues<typeof sourceFlags>,
): Pick<PackagesOptions, 'stepTimeoutMs' | 'extraCa' | 'checkAddress'> {
  if (flags['step-timeout'] <= 0) throw new ConfigError('--step-timeout must be above 0, such as 2m')
  return {
    stepTimeoutMs: flags['step-timeout'],
    extraCa: flags['source-ca-file'] && readCertificates(flags['source-ca-file']),
    checkAddress: createAddressCheck({ allow: flags['allow-addresses'], deny: flags['deny-addresses'] }),
  }
}
