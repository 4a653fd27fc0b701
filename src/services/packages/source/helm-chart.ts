import { stringifyExactly, toError } from '../../../index.js'
import { z } from 'zod'
import { highestVersion } from '../../../template/index.js'
import { about, PackageError } from '../errors.js'
import { LIMITS } from '../limits.js'
import { basicAuthorization, type Data } from '../references.js'
import { loginFor } from '../registry/login.js'
import { canonicalHost } from '../registry/reference.js'
import { Repository } from '../registry/repository.js'
import { decodeText, parseDocuments, parseJson } from '../render/yaml.js'
import type { HelmChartSource } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { roomFor } from '../step.js'
import { unpack } from './archive.js'
import { decoded, download, parseUrl, send, urlText, verifySha256 } from './download.js'
import { type Fetched, type Resolved, subtree } from './tree.js'

// Charts are downloaded here rather than by `helm pull`, whose connections could not be held to the address rule.

interface Release {
  readonly version: string
  /** A registry says what a tag stands for, so its chart is downloaded only when that changes. */
  readonly archive: Buffer | { readonly digest: string; pull(context: StepContext): Promise<Buffer> }
}

const EXACT_VERSION = /^v?\d+\.\d+\.\d+(-[\w.-]+)?(\+[\w.-]+)?$/

export async function fetchHelmChart(
  source: HelmChartSource,
  secret: Data | undefined,
  context: StepContext,
): Promise<Fetched | Resolved> {
  if (!source.repository) throw new PackageError('repository.url is required; there are no preset repositories')
  const url = parseUrl(source.repository.url)
  const from = url.protocol === 'oci:' ? fromRegistry : fromIndex
  const { version, archive } = await from(url, source, secret, context)
  const chart = `${source.name} ${version}`
  if (Buffer.isBuffer(archive)) return unpackChart(archive, chart, url, context)
  return {
    digest: `${chart} ${archive.digest}`,
    load: async (step) => unpackChart(await archive.pull(step), chart, url, step),
  }
}

async function unpackChart(archive: Buffer, chart: string, url: URL, context: StepContext): Promise<Fetched> {
  const files = (await unpack(archive, '', context)) ?? new Map<string, Buffer>()
  const manifest = [...files.keys()].find((path) => /^[^/]+\/Chart\.yaml$/.test(path))
  if (!manifest) throw new PackageError(`what was downloaded for ${chart} is not a packaged chart`)
  const tree = new Map(subtree(files, manifest.slice(0, manifest.indexOf('/'))))
  // It did its work when the chart was packaged. Applied again, it would strip the subcharts that were packed in.
  tree.delete('.helmignore')
  return {
    tree,
    origin: `chart ${chart} from ${urlText(url)}`,
  }
}

/** As in Helm, `wanted` is one version or a range, and the default is the latest stable version. */
export function chooseChartVersion(versions: readonly string[], { name, version: wanted }: HelmChartSource): string {
  if (wanted && versions.includes(wanted)) return wanted
  let found: string | undefined
  try {
    found = highestVersion(versions, wanted || '*')
  } catch (error) {
    throw new PackageError(`the version "${wanted}" is neither a version nor a range: ${toError(error).message}`)
  }
  if (found) return found
  if (versions.length === 0) throw new PackageError(`the repository has no chart "${name}"`)
  const some = versions.slice(0, 10).join(', ')
  throw new PackageError(`the chart "${name}" has no version "${wanted || 'stable'}"; it has ${some}`)
}

const releaseList = z.array(
  z.object({ version: z.coerce.string(), urls: z.array(z.string()).default([]), digest: z.string().nullish() }),
)
/** An index that is JSON is parsed whole, and so takes more room. */
const JSON_START = '{'.charCodeAt(0)
const chartIndex = z.object({ entries: z.record(z.string(), z.unknown()).nullable() })

/**
 * Cuts one chart's section out of an index in the layout that Helm writes. Public indexes run to tens of megabytes,
 * which would take as many seconds to parse.
 */
function sectionOf(index: string, chart: string): string | undefined {
  const heading = `\n  ${chart}:\n`
  const entries = index.search(/^entries:\n {2}[^\s#]/m)
  const start = entries < 0 ? -1 : index.indexOf(heading, entries)
  if (start < 0) return undefined
  const rest = index.slice(start + heading.length)
  const end = rest.search(/^ {0,2}[^\s#-]/m)
  return `entries:${heading}${end < 0 ? rest : rest.slice(0, end)}`
}

export async function releasesIn(index: Buffer, chart: string): Promise<z.infer<typeof releaseList>> {
  const text = decodeText(index)
  const section = sectionOf(text, chart)
  const isJson = text.startsWith('{')
  const [document]: unknown[] = isJson ? [parseJson(text, LIMITS.indexValues)] : await parseDocuments(section ?? text)
  const entries = chartIndex.safeParse(document).data?.entries
  const listed = entries && Object.hasOwn(entries, chart) ? entries[chart] : []
  // The schema's report on a long list of faults is many times the size of the list.
  const releases = releaseList.safeParse(parseJson(stringifyExactly(listed), LIMITS.documentTokens)).data
  if (entries === undefined || !releases) throw new PackageError('this is not the index of a Helm repository')
  return releases
}

async function fromIndex(
  repository: URL,
  source: HelmChartSource,
  secret: Data | undefined,
  context: StepContext,
): Promise<Release> {
  const authorization = secret && basicAuthorization(secret)
  const indexUrl = new URL(repository)
  indexUrl.pathname = `${repository.pathname.replace(/\/$/, '')}/index.yaml`
  const index = await decoded(await send(indexUrl, context, { authorization }), context)
  await roomFor(context, 'unpackedBytes', index.length * (index[0] === JSON_START ? 4 : 1))
  const releases = await about(`looking for "${source.name}" in ${urlText(indexUrl)}`, () =>
    releasesIn(index, source.name),
  )
  const versions = releases.map((release) => release.version)
  const version = chooseChartVersion(versions, source)
  const { urls: [link] = [], digest } = releases[versions.indexOf(version)] ?? {}
  if (!link) throw new PackageError(`the index gives no url for ${source.name} ${version}`)
  const url = parseUrl(link, indexUrl)
  // As in Helm, since the query may be what signs the request.
  if (!URL.canParse(link) && url.origin === repository.origin) url.search = repository.search || url.search
  if (url.protocol === 'oci:') {
    const [, name = '', tag = version] = /^\/(.*?)(?::([^/]+))?$/.exec(url.pathname) ?? []
    return { version, archive: await pinChart(openRegistry(url.host, name, undefined, context), tag) }
  }
  const archive = await download(url, context, url.origin === repository.origin ? { authorization } : {})
  if (digest) verifySha256(archive, digest)
  return { version, archive }
}

async function fromRegistry(
  repository: URL,
  source: HelmChartSource,
  secret: Data | undefined,
  context: StepContext,
): Promise<Release> {
  const name = [...repository.pathname.split('/'), source.name].filter(Boolean).join('/')
  const registry = openRegistry(repository.host, name, secret, context)
  const exact = source.version && EXACT_VERSION.test(source.version) ? source.version : undefined
  // Tags cannot hold "+", so Helm writes "_".
  const version =
    exact ??
    chooseChartVersion(
      (await registry.tags()).map((tag) => tag.replace('_', '+')),
      source,
    )
  return { version, archive: await pinChart(registry, version) }
}

function openRegistry(host: string, path: string, secret: Data | undefined, context: StepContext): Repository {
  const name = { host: canonicalHost(host), path }
  return new Repository(name, loginFor(secret, name), context)
}

const CHART_LAYERS = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip']

async function pinChart(registry: Repository, version: string): Promise<Release['archive']> {
  const { name, login } = registry
  const tag = version.replace('+', '_')
  const { digest } = await registry.resolve({ tag: encodeURIComponent(tag), digest: undefined })
  async function pull(context: StepContext): Promise<Buffer> {
    const repository = new Repository(name, login, context)
    const { layers } = await repository.manifest(digest)
    const layer = layers.find(({ mediaType }) => CHART_LAYERS.includes(mediaType))
    if (!layer) throw new PackageError(`${name.path}:${tag} is not a Helm chart`)
    return repository.blob(layer)
  }
  return { digest, pull }
}
