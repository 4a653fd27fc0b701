import { GLOBAL_NAMESPACE, addPackages } from '../../services/packages/index.js'
import { defineCommand, flag } from '../flags/flags.js'
import { managerFlags, serviceManager } from '../flags/manager.js'
import { sourceFlags, sourceOptions } from '../flags/sources.js'

const cli = defineCommand(
  'packages',
  "Installs Carvel's Apps and Packages, each as its own service account. For a preview, see: deputy packages diff --help",
  {
    ...managerFlags,
    namespaces: flag.list([], 'where Apps, installs and repositories are reconciled; default: everywhere'),
    'packaging-global-namespace': flag.string(
      GLOBAL_NAMESPACE,
      'its Packages can be installed anywhere; empty for none',
    ),
    'system-namespace': flag.optional(
      "where kapp-controller-config is; default: KAPPCTRL_SYSTEM_NAMESPACE, then the pod's",
    ),
    ...sourceFlags,
    concurrency: flag.int(4, 'how many Apps are worked on at once', { min: 1 }),
  },
)

export const command = cli.command

export async function main(argv: string[]): Promise<void> {
  if (argv[0] === 'diff') return (await import('./packages-diff.js')).main(argv.slice(1))
  const flags = cli.parse(argv)
  if (!flags) return
  const sources = sourceOptions(flags)
  const namespaces = flags.namespaces.length > 0 ? flags.namespaces : undefined
  const clusters = { allowAddresses: flags['allow-addresses'] }
  const { manager, run } = serviceManager(flags, { name: 'deputy-packages', namespaces, clusters })
  addPackages(manager, {
    globalNamespace: flags['packaging-global-namespace'],
    systemNamespace: flags['system-namespace'] || process.env.KAPPCTRL_SYSTEM_NAMESPACE,
    concurrency: flags.concurrency,
    ...sources,
  })
  await run()
}
