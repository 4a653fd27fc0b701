import { Argument, Command } from 'commander'
import { crds as packages } from '../../services/packages/index.js'
import { crds as policies } from '../../services/policies/index.js'
import { crds as secrets } from '../../services/secrets/index.js'
import { manifestText } from '../../support/manifest-text.js'
import { parseArguments } from '../flags/arguments.js'

/** The two webhooks use built-in kinds only. */
const BY_SERVICE: Readonly<Record<string, readonly object[]>> = {
  policies,
  packages,
  secrets,
  'pod-identity': [],
  'app-labels': [],
}

export function command(): Command {
  return new Command('deputy crds')
    .description(
      'Prints the definitions of every kind that a service reads or writes. ' +
        'Pipe them into "kubectl create -f -", which leaves those that the cluster already has.',
    )
    .addArgument(new Argument('[service]', 'default: all of them').choices(Object.keys(BY_SERVICE)))
}

export async function main(argv: string[]): Promise<void> {
  const parser = command()
  if (!parseArguments(parser, argv)) return
  const [service] = parser.args
  const crds = service ? (BY_SERVICE[service] ?? []) : Object.values(BY_SERVICE).flat()
  if (crds.length === 0) console.error(`${service} needs no CustomResourceDefinitions`)
  process.stdout.write(crds.map((crd) => `---\n${manifestText(crd)}`).join(''))
}
