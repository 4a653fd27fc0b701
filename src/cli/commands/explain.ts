import { Argument, Command, Option } from 'commander'
import { ConfigError } from '../../core/errors.js'
import { explain, grantsYaml, hasProblem, type Report, reportText } from '../../tools/explain/index.js'
import { parseArguments } from '../flags/arguments.js'
import { webhookFlagReader } from '../flags/explain.js'

interface Options {
  readonly namespace?: string
  readonly output: 'text' | 'json' | 'grants'
  readonly kubeconfig?: string
  readonly context?: string
  readonly webhook?: string
  readonly can?: string[]
  readonly in?: string
  readonly error?: string[]
  readonly controller?: string
}

const ACCOUNT_ONLY = ['can', 'in', 'error', 'controller'] as const
const FORMATS = {
  text: reportText,
  json: (report: Report) => `${JSON.stringify({ ok: !hasProblem(report), ...report }, undefined, 2)}\n`,
  grants: grantsYaml,
}

export function command(): Command {
  const each = (text: string, earlier: string[] = []): string[] => [...earlier, text]
  return new Command('deputy explain')
    .description(
      'Says why a pod got no role, or why an account is refused. It changes nothing; a problem exits with 2.',
    )
    .usage("[options] <pod|account> <name> [-- the webhook's flags]")
    .addArgument(new Argument('<what>', 'what to explain').choices(['pod', 'account']))
    .argument('<name>', 'NAME, NAMESPACE/NAME or system:serviceaccount:NAMESPACE:NAME')
    .option('-n, --namespace <name>', "its namespace (default: the context's)")
    .addOption(
      new Option('-o, --output <format>', 'grants prints only the missing roles')
        .choices(Object.keys(FORMATS))
        .default('text'),
    )
    .option(
      '--can <verbs:resource>',
      'a right to check, such as list,watch:secrets or get:deployments.apps/scale:web',
      each,
    )
    .option('--in <namespace>', "where --can applies, or * for the whole cluster (default: the account's namespace)")
    .option('--error <text>', 'a message that quotes a refusal of the account', each)
    .option(
      '--controller <namespace/name>',
      "the account that acts as this one (default: those of the chart's services)",
    )
    .option('--webhook <name>', 'the MutatingWebhookConfiguration (default: any with "pod-identity" in its name)')
    .option('--kubeconfig <path>', 'the cluster (default: KUBECONFIG, then ~/.kube/config)')
    .option('--context <name>', "the kubeconfig's context (default: its current one)")
}

export async function main(argv: string[]): Promise<void> {
  const end = argv.includes('--') ? argv.indexOf('--') : argv.length
  const parser = command()
  if (!parseArguments(parser, argv.slice(0, end))) return
  const options = parser.opts<Options>()
  const misplaced = parser.args[0] === 'pod' && ACCOUNT_ONLY.find((name) => options[name] !== undefined)
  if (misplaced) throw new ConfigError(`--${misplaced} is for deputy explain account`)

  const [what, name] = parser.args as ['pod' | 'account', string]
  const report = await explain({ ...options, what, name, flags: argv.slice(end + 1), flagReader: webhookFlagReader })
  process.stdout.write(FORMATS[options.output](report))
  if (hasProblem(report) && options.output !== 'grants') process.exitCode = 2
}
