import { Command, Option } from 'commander'
import { ConfigError } from '../../core/errors.js'
import {
  type Comparison,
  diffPolicies,
  formatComparison,
  formatReplicas,
  formatTally,
  isNamespaceName,
  renderPolicies,
} from '../../tools/render/index.js'
import { parseArguments } from '../flags/arguments.js'

interface Options {
  readonly cluster?: string
  readonly diff?: boolean
  readonly objects?: string[]
  readonly offline?: boolean
  readonly namespace?: string
  readonly policy?: string
  readonly kubeconfig?: string
  readonly context?: string
  readonly impersonate?: boolean
  readonly showSecrets?: boolean
  readonly allowMissingValues?: boolean
  readonly plainSecretLookups?: boolean
  readonly deleteStrayPolicies?: boolean
  readonly templateFunctionDenylist?: string[]
  readonly output: 'yaml' | 'json'
}

export function command(): Command {
  const names = (text: string, earlier: string[] = []): string[] => [
    ...earlier,
    ...text.split(',').map((name) => name.trim()),
  ]
  return new Command('deputy render')
    .description('Prints the replica of each policy that a cluster would get, and what was read to make it.')
    .argument('[files...]', 'YAML or JSON files or directories with policies, or - for standard input')
    .option('--cluster <name>', 'the managed cluster (required without --diff)')
    .option(
      '--diff',
      "compare with the hub's replicas, and exit 1 if any differs; without files, for the hub's own policies",
    )
    .option('--objects <paths...>', 'look objects up in these files, and in those with the policies, not in a cluster')
    .option('--offline', 'the same, with no further files')
    .option('-n, --namespace <name>', "for objects that name none (default: the context's, or offline the policy's)")
    .option('--policy <name>', 'only this policy (default: all)')
    .option('--kubeconfig <path>', 'the hub (default: KUBECONFIG, then ~/.kube/config)')
    .option('--context <name>', "the kubeconfig's context (default: its current one)")
    .option('--impersonate', "impersonate the policy's account instead of asking for a token")
    .option('--show-secrets', 'print what depends on Secrets instead of masking it')
    .option('--template-function-denylist <a,b>', 'functions that fail when called, as for deputy policies', names)
    .option('--allow-missing-values', 'print a missing value instead of failing, as for deputy policies')
    .option('--plain-secret-lookups', 'do not encrypt what lookup reads from a Secret, as for deputy policies')
    .option('--delete-stray-policies', 'with --diff, as for deputy policies')
    .addOption(new Option('-o, --output <format>', 'how to print replicas').choices(['yaml', 'json']).default('yaml'))
}

function checkOptions(
  files: readonly string[],
  { cluster, diff, namespace, objects, offline, kubeconfig, context }: Options,
): void {
  for (const [flag, name] of Object.entries({ cluster, namespace })) {
    if (name === undefined || isNamespaceName(name)) continue
    throw new ConfigError(
      `invalid value ${JSON.stringify(name)} for --${flag}: use up to 63 of a-z, 0-9 and inner dashes`,
    )
  }
  if ((objects ?? offline) && (kubeconfig ?? context)) {
    throw new ConfigError('give either --objects or --offline, or --kubeconfig and --context, not both')
  }
  if (diff && (objects ?? offline))
    throw new ConfigError('--diff reads a hub, so it cannot take --objects or --offline')
  if (files.includes('-') && objects?.includes('-')) throw new ConfigError('standard input can be read only once')
}

async function printDiff(files: readonly string[], options: Options): Promise<void> {
  const tally = new Map<Comparison['action'], number>()
  for await (const comparison of diffPolicies({
    ...options,
    files,
    deniedFunctions: options.templateFunctionDenylist,
  })) {
    tally.set(comparison.action, (tally.get(comparison.action) ?? 0) + 1)
    process.stdout.write(formatComparison(comparison, options.output))
    if (comparison.action !== 'keep') process.exitCode = 1
  }
  process.stderr.write(formatTally(tally))
}

export async function main(argv: string[]): Promise<void> {
  const parser = command()
  if (!parseArguments(parser, argv)) return
  const options = parser.opts<Options>()
  checkOptions(parser.args, options)
  if (options.diff) return printDiff(parser.args, options)
  const { cluster } = options
  if (parser.args.length === 0)
    throw new ConfigError('give the files with the policies, or --diff for those on the hub')
  if (cluster === undefined) throw new ConfigError('give the managed cluster with --cluster, or use --diff')
  const { replicas, errors } = await renderPolicies({
    ...options,
    cluster,
    files: parser.args,
    objects: options.objects ?? (options.offline ? [] : undefined),
    deniedFunctions: options.templateFunctionDenylist,
  })
  const { output, remarks } = formatReplicas(replicas, options.output)
  process.stderr.write(remarks)
  process.stdout.write(output)
  for (const error of errors) process.stderr.write(`${error}\n`)
  if (errors.length > 0) process.exitCode = 1
}
