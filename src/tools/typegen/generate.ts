import { connect } from '../../client/index.js'
import { ConfigError, DeputyError, toError } from '../../core/errors.js'
import { splitApiVersion } from '../../core/object.js'
import * as builtIn from '../../kinds/index.js'
import { readManifests } from '../../support/manifests/index.js'
import { kindsInManifests } from './crd-files.js'
import { generateModule } from './module.js'
import { fetchSchemas, kindsIn, type Schemas } from './openapi.js'
import type { KindSchema } from './schema-type.js'

export interface TypegenOptions {
  /** CRD files or directories. Without any, the cluster is read. */
  readonly files: readonly string[]
  readonly kubeconfig?: string | undefined
  readonly context?: string | undefined
  /** Default: all that are not built in. */
  readonly group?: readonly string[] | undefined
  /** Default: all. */
  readonly kind?: readonly string[] | undefined
  readonly comments: boolean
}

interface Source {
  readonly kinds: readonly KindSchema[]
  readonly schemas: Schemas
}

/** The source of a TypeScript module with the chosen kinds. */
export async function generateTypes(options: TypegenOptions): Promise<string> {
  const { kinds, schemas } = await (options.files.length > 0 ? fromFiles(options) : fromCluster(options))
  return generateModule(select(kinds, options), schemas, options.comments)
}

async function fromFiles({ files, kubeconfig, context }: TypegenOptions): Promise<Source> {
  if (kubeconfig ?? context) throw new ConfigError('give either CRD files or --kubeconfig and --context, not both')
  const kinds = kindsInManifests(await readManifests(files, { onlyKind: 'CustomResourceDefinition' }))
  if (kinds.length === 0)
    throw new ConfigError(`found no CustomResourceDefinition with a served version in ${files.join(', ')}`)
  return { kinds, schemas: {} }
}

/** Reads the published OpenAPI, which every user may, and which covers aggregated APIs too. */
async function fromCluster({ kubeconfig, context, group: groups }: TypegenOptions): Promise<Source> {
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

function select(all: readonly KindSchema[], { group: groups, kind: names }: TypegenOptions): KindSchema[] {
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
