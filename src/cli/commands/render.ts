import { Command, Option } from 'commander'
import { stringify } from 'yaml'
import { createLogger } from '../../support/logger.js'
import { ConfigError, connect, createManager, keyText } from '../../index.js'
import { Policy, createCompiler, isMap } from '../../services/policies/index.js'
import { readManifests, type Manifest } from '../../support/manifests/index.js'
import { parseArguments } from '../flags/arguments.js'
import { checked, isNamespaceName } from '../../tools/render/check.js'
import { describeFailure } from '../../tools/render/locate.js'
import { offlineSource } from '../../tools/render/offline.js'
import { preview, type Backend, type Preview } from '../../tools/render/preview.js'

interface Options {
  readonly cluster: string
  readonly objects?: string[]
  readonly offline?: boolean
  readonly namespace?: string
  readonly policy?: string
  readonly kubeconfig?: string
  readonly context?: string
  readonly impersonate?: boolean
  readonly showSecrets?: boolean
  readonly templateFunctionDenylist?: string[]
  readonly output: 'yaml' | 'json'
}

interface Session {
  /** For a policy whose file names none. */
  readonly namespace: string
  backendFor(namespace: string): Backend
  close(): Promise<void>
}

export function command(): Command {
  const names = (text: string, earlier: string[] = []): string[] => [
    ...earlier,
    ...text.split(',').map((name) => name.trim()),
  ]
  return new Command('deputy render')
    .description('Prints the replica of each policy that a cluster would get, and what was read to make it.')
    .argument('<files...>', 'YAML or JSON files or directories with policies, or - for standard input')
    .requiredOption('--cluster <name>', 'the managed cluster')
    .option('--objects <paths...>', 'look objects up in these files, and in those with the policies, not in a cluster')
    .option('--offline', 'the same, with no further files')
    .option('-n, --namespace <name>', "for objects that name none (default: the context's, or offline the policy's)")
    .option('--policy <name>', 'only this policy (default: all)')
    .option('--kubeconfig <path>', 'the hub (default: KUBECONFIG, then ~/.kube/config)')
    .option('--context <name>', "the kubeconfig's context (default: its current one)")
    .option('--impersonate', "impersonate the policy's account instead of asking for a token")
    .option('--show-secrets', 'print what depends on Secrets instead of masking it')
    .option('--template-function-denylist <a,b>', 'functions that fail when called, as for deputy policies', names)
    .addOption(new Option('-o, --output <format>', 'how to print replicas').choices(['yaml', 'json']).default('yaml'))
}

function offlineSession(manifests: readonly Manifest[], { namespace }: Options): Session {
  return {
    namespace: namespace ?? 'default',
    backendFor(home) {
      const own = offlineSource(manifests, namespace ?? home)
      return { own, as: async () => own, offline: true }
    },
    close: async () => {},
  }
}

function liveSession({ kubeconfig, context, namespace, impersonate }: Options): Session {
  const client = connect({ kubeconfig, context })
  const accounts = { mode: impersonate ? 'impersonate' : 'token', tokenLifetimeMs: 600_000 } as const
  // Never started: it only lends accounts, whose reads then need the same rights as under the service.
  const manager = createManager({ name: 'deputy-render', client, accounts, logger: createLogger('error') })
  const backend: Backend = {
    own: client,
    offline: false,
    async as(account) {
      const handle = manager.as(account)
      await handle.ready()
      return handle
    },
  }
  return {
    namespace: namespace ?? client.namespace,
    backendFor: () => backend,
    close: () => manager.stop().finally(() => client.close()),
  }
}

function isMeantAsPolicy({ object: { spec } }: Manifest): boolean {
  return isMap(spec) && 'policy-templates' in spec
}

function policiesIn(manifests: readonly Manifest[], files: readonly string[], only: string | undefined): Manifest[] {
  const all = manifests.filter(({ object }) => object.apiVersion === Policy.apiVersion && object.kind === Policy.kind)
  const misspelt = manifests.find((manifest) => !all.includes(manifest) && isMeantAsPolicy(manifest))
  if (misspelt) {
    const { file, line, object } = misspelt
    const found = `kind ${JSON.stringify(object.kind)} and apiVersion ${JSON.stringify(object.apiVersion)}`
    throw new ConfigError(`${file}:${line}: found ${found}; a policy has Policy and ${Policy.apiVersion}`)
  }
  if (all.length === 0) throw new ConfigError(`found no Policy (${Policy.apiVersion}) in ${files.join(', ')}`)
  const chosen = all.filter(({ object }) => only === undefined || object.metadata.name === only)
  if (chosen.length > 0) return chosen
  throw new ConfigError(
    `found no policy ${only}; choose from ${all.map(({ object }) => object.metadata.name).join(', ')}`,
  )
}

function report(title: string, { identity, reads, notes }: Preview): string {
  const read = reads.length > 0 ? [`Read as ${identity}:`, ...reads.map((line) => `  ${line}`)] : ['Nothing was read.']
  return [title, ...read, ...notes].map((line) => `# ${line.replace(/[\p{Cc}\u2028\u2029]/gu, ' ')}\n`).join('')
}

function print(previews: readonly { title: string; result: Preview }[], format: Options['output']): void {
  if (format === 'yaml') {
    const options = { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0, sortMapEntries: true } as const
    const documents = previews.map(({ title, result }) => report(title, result) + stringify(result.replica, options))
    process.stdout.write(documents.join('---\n'))
    return
  }
  for (const { title, result } of previews) process.stderr.write(report(title, result))
  const items = previews.map(({ result }) => result.replica)
  process.stdout.write(
    `${JSON.stringify(items.length === 1 ? items[0] : { apiVersion: 'v1', kind: 'List', items }, null, 2)}\n`,
  )
}

function checkOptions(
  files: readonly string[],
  { cluster, namespace, objects, offline, kubeconfig, context }: Options,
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
  if (files.includes('-') && objects?.includes('-')) throw new ConfigError('standard input can be read only once')
}

export async function main(argv: string[]): Promise<void> {
  const parser = command()
  if (!parseArguments(parser, argv)) return
  const options = parser.opts<Options>()
  const { cluster, objects, showSecrets = false } = options
  checkOptions(parser.args, options)
  const manifests = await readManifests(parser.args)
  const policies = policiesIn(manifests, parser.args, options.policy).map((manifest) => ({
    manifest,
    given: checked(manifest),
  }))
  const compile = createCompiler(options.templateFunctionDenylist)
  const session =
    (objects ?? options.offline)
      ? offlineSession([...manifests, ...(await readManifests(objects ?? []))], options)
      : liveSession(options)

  const previews: { title: string; result: Preview }[] = []
  const errors: string[] = []
  try {
    for (const { manifest, given } of policies) {
      const namespace = given.metadata.namespace || session.namespace
      const policy = { ...given, metadata: { ...given.metadata, namespace } } as unknown as Policy
      const result = await preview(policy, session.backendFor(namespace), { cluster, compile, showSecrets })
      previews.push({ title: `Policy ${keyText(policy.metadata)} for cluster ${cluster}`, result })
      errors.push(...result.failures.map((failure) => describeFailure(manifest, failure)))
    }
  } finally {
    await session.close()
  }
  print(previews, options.output)
  for (const error of errors) process.stderr.write(`${error}\n`)
  if (errors.length > 0) {
    process.exitCode = 1
  }
}
