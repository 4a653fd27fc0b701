import { Argument, Command, Option } from 'commander'
import { type Client, connect } from '../../client/index.js'
import { ConfigError } from '../../core/errors.js'
import type { AccountKey } from '../../core/object.js'
import { parseRights } from '../../tools/explain/access.js'
import { explainAccount } from '../../tools/explain/account.js'
import { explainPod } from '../../tools/explain/pod.js'
import { grantsYaml, hasProblem, type Report, reportText } from '../../tools/explain/report.js'
import { refusalsIn, type Right, usernameOf } from '../../tools/explain/rights.js'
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

function parseKey(text: string, home: string): AccountKey {
  const match = /^(?:system:serviceaccount:)?(?:([a-z\d-]+)[:/])?([a-z\d][a-z\d.-]*)$/.exec(text)
  if (!match?.[2]) throw new ConfigError(`${JSON.stringify(text)} is not a name; write NAME or NAMESPACE/NAME`)
  return { namespace: match[1] ?? home, name: match[2] }
}

async function askedRights(client: Client, key: AccountKey, options: Options): Promise<Right[]> {
  const { can = [], error = [], in: where = key.namespace } = options
  if (options.in !== undefined && can.length === 0) throw new ConfigError('--in says where --can applies, so give both')
  const named = await Promise.all(can.map((text) => parseRights(client, text, where === '*' ? undefined : where)))
  const quoted = error.map((text) => refusalsIn(text, key))
  if (quoted.some((rights) => rights.length === 0)) {
    throw new ConfigError(
      `--error must quote the server's words: ... is forbidden: User "${usernameOf(key)}" cannot ...`,
    )
  }
  return [...named, ...quoted].flat()
}

async function explain(
  client: Client,
  [what, name = '']: string[],
  options: Options,
  flags: string[],
): Promise<Report> {
  const key = parseKey(name, options.namespace ?? client.namespace)
  if (key.namespace !== (options.namespace ?? key.namespace)) {
    throw new ConfigError(`${name} is in the namespace ${key.namespace}, but -n says ${options.namespace}`)
  }
  // Otherwise bad credentials would pass for a lack of rights.
  await client.resources()
  const choice = { webhook: options.webhook, flags, flagReader: webhookFlagReader }
  if (what === 'pod') return explainPod(client, key, choice)
  const controller = options.controller === undefined ? undefined : parseKey(options.controller, key.namespace)
  return explainAccount(client, key, { ...choice, controller, rights: await askedRights(client, key, options) })
}

export async function main(argv: string[]): Promise<void> {
  const end = argv.includes('--') ? argv.indexOf('--') : argv.length
  const parser = command()
  if (!parseArguments(parser, argv.slice(0, end))) return
  const options = parser.opts<Options>()
  const misplaced = parser.args[0] === 'pod' && ACCOUNT_ONLY.find((name) => options[name] !== undefined)
  if (misplaced) throw new ConfigError(`--${misplaced} is for deputy explain account`)

  const client = connect({ kubeconfig: options.kubeconfig, context: options.context, fieldManager: 'deputy-explain' })
  try {
    const report = await explain(client, parser.args, options, argv.slice(end + 1))
    process.stdout.write(FORMATS[options.output](report))
    if (hasProblem(report) && options.output !== 'grants') process.exitCode = 2
  } finally {
    client.close()
  }
}
