import { Argument, Command, Option } from 'commander'
import { ConfigError } from '../../core/errors.js'
import {
  explain,
  explainRun,
  grantsYaml,
  hasProblem,
  type Report,
  reportText,
  runMermaid,
  runText,
} from '../../tools/explain/index.js'
import { parseArguments } from '../flags/arguments.js'
import { webhookFlagReader } from '../flags/explain.js'

interface Options {
  readonly namespace?: string
  readonly output: 'text' | 'json' | 'grants' | 'mermaid'
  readonly kubeconfig?: string
  readonly context?: string
  readonly webhook?: string
  readonly can?: string[]
  readonly in?: string
  readonly error?: string[]
  readonly controller?: string
  readonly url?: string
  readonly lease?: string
}

type Topic = 'pod' | 'account' | 'run'

const ONLY_FOR: Partial<Record<keyof Options, readonly Topic[]>> = {
  can: ['account'],
  in: ['account'],
  error: ['account'],
  controller: ['account', 'run'],
  webhook: ['pod', 'account'],
  url: ['run'],
  lease: ['run'],
}
const FORMATS = {
  text: reportText,
  json: (report: Report) => `${JSON.stringify({ ok: !hasProblem(report), ...report }, undefined, 2)}\n`,
  grants: grantsYaml,
}

export function command(): Command {
  const each = (text: string, earlier: string[] = []): string[] => [...earlier, text]
  return new Command('deputy explain')
    .description(
      'Says why a pod got no role, why an account is refused, or why an object is reconciled. It changes nothing; a problem exits with 2.',
    )
    .usage("[options] <pod|account|run> <name> [-- the webhook's flags]")
    .addArgument(new Argument('<what>', 'what to explain').choices(['pod', 'account', 'run']))
    .argument('<name>', 'NAME, NAMESPACE/NAME or system:serviceaccount:NAMESPACE:NAME; for a run, KIND/NAME')
    .option('-n, --namespace <name>', "its namespace (default: the context's)")
    .addOption(
      new Option('-o, --output <format>', "grants prints only the missing roles, and mermaid draws a run's holds")
        .choices(['text', 'json', 'grants', 'mermaid'])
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
      "the account that acts as this one (default: those of the chart's services); for a run, the controller's name",
    )
    .option('--webhook <name>', 'the MutatingWebhookConfiguration (default: any with "pod-identity" in its name)')
    .option('--url <url>', "a manager's debug port (default: a port-forward to the replica that has the object)")
    .option('--lease <namespace/name>', "the manager's Lease (default: any that names the kind)")
    .option('--kubeconfig <path>', 'the cluster (default: KUBECONFIG, then ~/.kube/config)')
    .option('--context <name>', "the kubeconfig's context (default: its current one)")
}

export async function main(argv: string[]): Promise<void> {
  const end = argv.includes('--') ? argv.indexOf('--') : argv.length
  const parser = command()
  if (!parseArguments(parser, argv.slice(0, end))) return
  const options = parser.opts<Options>()
  const [what, name] = parser.args as [Topic, string]
  for (const [option, topics] of Object.entries(ONLY_FOR)) {
    if (option in options && !topics.includes(what))
      throw new ConfigError(`--${option} is for deputy explain ${topics[0]}`)
  }

  const { output } = options
  if (what === 'run') {
    if (output === 'grants') throw new ConfigError('-o grants is for deputy explain account')
    const answer = await explainRun({ ...options, target: name })
    const text =
      output === 'json'
        ? `${JSON.stringify(answer, undefined, 2)}\n`
        : output === 'mermaid'
          ? runMermaid(answer)
          : runText(answer)
    return void process.stdout.write(text)
  }
  if (output === 'mermaid') throw new ConfigError('-o mermaid is for deputy explain run')
  const report = await explain({ ...options, what, name, flags: argv.slice(end + 1), flagReader: webhookFlagReader })
  process.stdout.write(FORMATS[output](report))
  if (hasProblem(report) && output !== 'grants') process.exitCode = 2
}
