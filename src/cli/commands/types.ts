import { mkdir, readFile, writeFile } from 'node:fs/promises'
import { dirname } from 'node:path'
import { Command } from 'commander'
import { connect } from '../../client/index.js'
import { ConfigError, DeputyError, toError } from '../../core/errors.js'
import { splitApiVersion } from '../../core/object.js'
import * as builtIn from '../../kinds/index.js'
import { parseArguments } from '../flags/arguments.js'
import { readManifests } from '../../support/manifests/index.js'
import { kindsInManifests } from '../../tools/typegen/crd-files.js'
import { GENERATED_MARK, generateModule } from '../../tools/typegen/module.js'
import { fetchSchemas, kindsIn, type Schemas } from '../../tools/typegen/openapi.js'
import type { KindSchema } from '../../tools/typegen/schema-type.js'

interface Options {
  readonly kubeconfig?: string
  readonly context?: string
  readonly group?: string[]
  readonly kind?: string[]
  readonly output?: string
  readonly comments: boolean
}

interface Source {
  readonly kinds: readonly KindSchema[]
  readonly schemas: Schemas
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
  const { kinds, schemas } = parser.args.length > 0 ? await fromFiles(parser.args, options) : await fromCluster(options)
  const code = generateModule(select(kinds, options), schemas, options.comments)
  if (options.output === undefined || options.output === '-') process.stdout.write(code)
  else await save(options.output, code)
}

async function fromFiles(files: readonly string[], { kubeconfig, context }: Options): Promise<Source> {
  if (kubeconfig ?? context) throw new ConfigError('give either CRD files or --kubeconfig and --context, not both')
  const kinds = kindsInManifests(await readManifests(files, { onlyKind: 'CustomResourceDefinition' }))
  if (kinds.length === 0)
    throw new ConfigError(`found no CustomResourceDefinition with a served version in ${files.join(', ')}`)
  return { kinds, schemas: {} }
}

/** Reads the published OpenAPI, which every user may, and which covers aggregated APIs too. */
async function fromCluster({ kubeconfig, context, group: groups }: Options): Promise<Source> {
  const known = new Set(Object.values(builtIn).map(({ apiVersion }) => groupOf(apiVersion)))
  const client = connect({ kubeconfig, context })
  const getJson = (path: string): Promise<unknown> =>
    client
      .request({ path })
      .then(parseText)
      .catch((error: unknown) => {
        const advice = path === '/openapi/v3' ? '' : '; choose other groups with --group'
        throw new DeputyError(`cannot read ${path}: ${toError(error).message}${advice}`, { cause: error })
      })
  try {
    const isWanted = (apiVersion: string): boolean =>
      groups?.includes(groupOf(apiVersion)) ?? !known.has(groupOf(apiVersion))
    const schemas = await fetchSchemas(getJson, isWanted)
    // A group's document also holds kinds of other groups, such as Scale.
    return { kinds: kindsIn(schemas).filter(({ apiVersion }) => isWanted(apiVersion)), schemas }
  } finally {
    client.close()
  }
}

/** The server labels its OpenAPI as plain text. */
function parseText(reply: unknown): unknown {
  return typeof reply === 'string' ? JSON.parse(reply) : reply
}

function groupOf(apiVersion: string): string {
  return splitApiVersion(apiVersion).group
}

function select(all: readonly KindSchema[], { group: groups, kind: names }: Options): KindSchema[] {
  const inGroups = all.filter(({ apiVersion }) => groups?.includes(groupOf(apiVersion)) ?? true)
  const emptyGroup = groups?.find((group) => !inGroups.some(({ apiVersion }) => groupOf(apiVersion) === group))
  if (emptyGroup)
    throw new ConfigError(`found no kind in the group ${emptyGroup}; check its spelling, and leave out any version`)
  if (inGroups.length === 0) throw new ConfigError('found no custom kinds; built-in ones are in kube-deputy/kinds')
  const isNamed = ({ kind }: KindSchema, name: string): boolean => kind.toLowerCase() === name.toLowerCase()
  const missing = names?.find((name) => !inGroups.some((kind) => isNamed(kind, name)))
  if (missing) {
    throw new ConfigError(
      `found no kind ${missing}; choose from ${[...new Set(inGroups.map(({ kind }) => kind))].sort().join(', ')}`,
    )
  }
  return inGroups.filter((kind) => names?.some((name) => isNamed(kind, name)) ?? true)
}

async function save(file: string, code: string): Promise<void> {
  const existing = await readFile(file, 'utf8').catch(() => '')
  if (existing.trim() && !existing.includes(GENERATED_MARK)) {
    throw new ConfigError(`${file} was not generated by deputy types; delete it or choose another --output`)
  }
  try {
    await mkdir(dirname(file), { recursive: true })
    await writeFile(file, code)
  } catch (error) {
    throw new ConfigError(`cannot write ${file}: ${toError(error).message}`, { cause: error })
  }
}
