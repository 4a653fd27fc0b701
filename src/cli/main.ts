#!/usr/bin/env node
/**
 * The `deputy` command. Code here parses flags, calls a tool or a service, and prints.
 *
 * - A command loads only its own code, and refuses a bad flag before it does anything.
 * - Results go to standard output, and everything else to standard error.
 * - A `DeputyError` is printed as one line. Any other error is a bug, and keeps its stack trace.
 */
import { ConfigError, DeputyError } from '../core/errors.js'
import { ownManifest } from '../support/own-package.js'

interface CommandModule {
  main(argv: string[]): Promise<void>
}

const COMMANDS = new Map<string, [load: () => Promise<CommandModule>, summary: string]>([
  ['dev', [() => import('./commands/dev.js'), 'start a local cluster and watch the services work on the examples']],
  [
    'pod-identity',
    [() => import('./commands/pod-identity.js'), "give pods their service account's current AWS identity"],
  ],
  [
    'app-labels',
    [() => import('./commands/app-labels.js'), 'label what an application creates through its service account'],
  ],
  ['policies', [() => import('./commands/policies.js'), 'propagate Open Cluster Management policies']],
  ['packages', [() => import('./commands/packages.js'), 'install Carvel apps and packages as a service account']],
  ['secrets', [() => import('./commands/secrets.js'), 'make, share and renew Secrets, read as a service account']],
  [
    'explain',
    [
      () => import('./commands/explain.js'),
      'say why a pod got no role, an account is refused or an object is reconciled',
    ],
  ],
  ['render', [() => import('./commands/render.js'), 'print the replica of a policy that a cluster would get']],
  ['crds', [() => import('./commands/crds.js'), "print a service's CustomResourceDefinitions"]],
  ['init', [() => import('./commands/init.js'), 'write a small controller project']],
  ['types', [() => import('./commands/types.js'), 'generate typed kinds from a cluster or from CRD files']],
])

function usage(): string {
  const rows = [...COMMANDS].map(([name, [, summary]]) => `  ${name.padEnd(14)}${summary}`)
  return ['Usage: deputy <command> [flags]', '', ...rows, '', 'Run "deputy <command> --help" for its flags.'].join('\n')
}

async function dispatch([name = 'help', ...argv]: string[]): Promise<void> {
  if (name === 'help' && argv[0]) return dispatch([argv[0], '--help'])
  if (['help', '--help', '-h'].includes(name)) return console.log(usage())
  if (['version', '--version'].includes(name)) return console.log(ownManifest().version)
  const [load] = COMMANDS.get(name) ?? []
  if (!load) throw new ConfigError(`unknown command "${name}": choose one of ${[...COMMANDS.keys()].join(', ')}`)
  await (await load()).main(argv)
}

// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1))

try {
  await dispatch(process.argv.slice(2))
} catch (error) {
  // Anything else is a bug, and its stack trace is worth having.
  console.error(error instanceof DeputyError ? `deputy: ${error.message.replace(/\s*\n\s*/g, ' ')}` : error)
  process.exit(1)
}
