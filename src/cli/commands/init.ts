import { Command } from 'commander'
import { ConfigError } from '../../core/errors.js'
import { createProject } from '../../tools/init/index.js'
import { parseArguments } from '../flags/arguments.js'

export function command(): Command {
  return new Command('deputy init')
    .description('Writes a small controller project, with tests on a real API server. It overwrites nothing.')
    .argument('<directory>', 'where to write it; the project takes its name')
    .option('--webhook', 'add a mutating and a validating webhook, with their certificate and manifests')
    .option(
      '--dependency <spec>',
      'where npm gets kube-deputy, such as a git URL (default: a copy of this one, in vendor/)',
    )
}

export async function main(argv: string[]): Promise<void> {
  const parser = command()
  if (!parseArguments(parser, argv)) return
  const [directory = ''] = parser.args
  const { dependency, webhook } = parser.opts<{ dependency?: string; webhook?: boolean }>()
  if (directory === '') throw new ConfigError('name a directory, or . for this one')
  if (dependency?.trim() === '') throw new ConfigError("--dependency needs a git URL, or file: and a tarball's path")

  const name = await createProject(directory, { dependency, webhook })
  console.log(`Wrote the project "${name}" to ${directory}. There, run:

  npm install
  npm test       # on a real API server
  npm run dev    # the same for kubectl, restarted on each save

Then make it yours, starting at src/controller.ts.`)
}
