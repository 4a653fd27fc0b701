import { type Action, GLOBAL_NAMESPACE } from '../../services/packages/index.js'
import { diffApps, formatAppComparison, formatAppTally } from '../../tools/render/index.js'
import { defineCommand, flag } from '../flags/flags.js'
import { sourceFlags, sourceOptions } from '../flags/sources.js'

const cli = defineCommand(
  'packages diff',
  'Renders every App with your rights, says what the service would do to its objects, and exits 1 on a difference.',
  {
    kubeconfig: flag.optional('the cluster; default: KUBECONFIG, then ~/.kube/config'),
    context: flag.optional("the kubeconfig's context; default: its current one"),
    namespace: flag.optional('only the Apps of this namespace; default: all'),
    app: flag.optional('only the App of this name'),
    'packaging-global-namespace': flag.string(
      GLOBAL_NAMESPACE,
      'its Packages can be installed anywhere; empty for none',
    ),
    'system-namespace': flag.string('kapp-controller', 'where kapp-controller-config is'),
    ...sourceFlags,
    'show-secrets': flag.boolean(false, 'print the values that differ even if they may be secret'),
    output: flag.choice(['text', 'json'], 'text', 'with json, each App is one line'),
  },
)

export const command = cli.command

const SHORT = new Map([
  ['-n', '--namespace'],
  ['-o', '--output'],
])

export async function main(argv: string[]): Promise<void> {
  const flags = cli.parse(argv.map((word) => SHORT.get(word) ?? word))
  if (!flags) return
  const tally = new Map<Action, number>()
  let apps = 0
  for await (const comparison of diffApps({
    ...sourceOptions(flags),
    kubeconfig: flags.kubeconfig,
    context: flags.context,
    namespace: flags.namespace || undefined,
    name: flags.app || undefined,
    globalNamespace: flags['packaging-global-namespace'],
    systemNamespace: flags['system-namespace'],
    showSecrets: flags['show-secrets'],
    onWarning: (line) => process.stderr.write(`deputy: ${line}\n`),
  })) {
    apps++
    for (const { action } of comparison.objects) {
      tally.set(action, (tally.get(action) ?? 0) + 1)
      if (action !== 'same') process.exitCode = 1
    }
    process.stdout.write(formatAppComparison(comparison, flags.output))
  }
  process.stderr.write(formatAppTally(apps, tally))
}
