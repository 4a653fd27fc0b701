import { X509Certificate } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { ConfigError, toError } from '../../core/errors.js'
import { GLOBAL_NAMESPACE, addPackages, createAddressCheck } from '../../services/packages/index.js'
import { defineCommand, flag } from '../flags/flags.js'
import { managerFlags, serviceManager } from '../flags/manager.js'

const cli = defineCommand('packages', "Installs Carvel's Apps and Packages, each as its own service account.", {
  ...managerFlags,
  namespaces: flag.list([], 'where Apps, installs and repositories are reconciled; default: everywhere'),
  'packaging-global-namespace': flag.string(GLOBAL_NAMESPACE, 'its Packages can be installed anywhere; empty for none'),
  'system-namespace': flag.optional(
    "where kapp-controller-config is; default: KAPPCTRL_SYSTEM_NAMESPACE, then the pod's",
  ),
  'allow-addresses': flag.list([], 'addresses or ranges that sources may have even if loopback, link-local or denied'),
  'deny-addresses': flag.list([], 'more addresses or ranges that sources and kubeconfigs may not have'),
  'source-ca-file': flag.optional('PEM certificates to trust for sources, beside the usual roots'),
  'step-timeout': flag.duration('2m', 'the time limit of one fetch entry or template step'),
  concurrency: flag.int(4, 'how many Apps are worked on at once', { min: 1 }),
})

export const command = cli.command

function readCertificates(path: string): string {
  try {
    const pem = readFileSync(path, 'utf8')
    new X509Certificate(pem)
    return pem
  } catch (error) {
    throw new ConfigError(`cannot read PEM certificates from --source-ca-file ${path}: ${toError(error).message}`)
  }
}

export async function main(argv: string[]): Promise<void> {
  const flags = cli.parse(argv)
  if (!flags) return
  if (flags['step-timeout'] <= 0) throw new ConfigError('--step-timeout must be above 0, such as 2m')
  const extraCa = flags['source-ca-file'] && readCertificates(flags['source-ca-file'])
  const checkAddress = createAddressCheck({ allow: flags['allow-addresses'], deny: flags['deny-addresses'] })
  const namespaces = flags.namespaces.length > 0 ? flags.namespaces : undefined
  const clusters = { allowAddresses: flags['allow-addresses'] }
  const { manager, run } = serviceManager(flags, { name: 'deputy-packages', namespaces, clusters })
  addPackages(manager, {
    globalNamespace: flags['packaging-global-namespace'],
    systemNamespace: flags['system-namespace'] || process.env.KAPPCTRL_SYSTEM_NAMESPACE,
    stepTimeoutMs: flags['step-timeout'],
    concurrency: flags.concurrency,
    checkAddress,
    extraCa,
  })
  await run()
}
