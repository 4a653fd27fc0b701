import { Command } from 'commander'
import { generateTypes, saveTypes } from '../../tools/typegen/index.js'
import { parseArguments } from '../flags/arguments.js'

interface Options {
  readonly kubeconfig?: string
  readonly context?: string
  readonly group?: string[]
  readonly kind?: string[]
  readonly output?: string
  readonly comments: boolean
}

export function command(): Command {
  const list = (text: string, earlier: string[] = []): string[] => [
    ...earlier,
    ...text.split(',').flatMap((item) => item.trim() || []),
  ]
  return new Command('deputy types')
    .description('Generates typed kinds from CRD files or, without any, from the cluster.')
    .argument('[files...]', 'CRD files or directories, or - for standard input')
    .option('--kubeconfig <path>', 'the cluster to read (default: KUBECONFIG, then ~/.kube/config)')
    .option('--context <name>', "the kubeconfig's context (default: its current one)")
    .option('--group <a,b>', 'only these API groups (default: all that are not built in)', list)
    .option('--kind <a,b>', 'only these kinds (default: all)', list)
    .option('-o, --output <file>', 'where to write (default: standard output)')
    .option('--no-comments', 'leave out the descriptions')
}

export async function main(argv: string[]): Promise<void> {
  const parser = command()
  if (!parseArguments(parser, argv)) return
  const options = parser.opts<Options>()
  const code = await generateTypes({ ...options, files: parser.args })
  if (options.output === undefined || options.output === '-') process.stdout.write(code)
  else await saveTypes(options.output, code)
}
