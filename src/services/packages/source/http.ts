import { PackageError } from '../errors.js'
import { basicAuthorization, type Data } from '../references.js'
import type { HttpSource } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { unpack } from './archive.js'
import { decoded, parseUrl, send, sha256, urlText, verifySha256 } from './download.js'
import { cleanPath, type Fetched } from './tree.js'

export async function fetchHttp(source: HttpSource, secret: Data | undefined, context: StepContext): Promise<Fetched> {
  const url = parseUrl(source.url)
  const reply = await send(url, context, { authorization: secret && basicAuthorization(secret) })
  // Stores label a .tgz as compressed for the transfer too, and its published digest is then of what was sent.
  const isAsPublished = source.sha256?.toLowerCase().includes(sha256(reply.body))
  const bytes = await decoded(reply, context)
  if (source.sha256 && !isAsPublished) verifySha256(bytes, source.sha256)
  const origin = `${urlText(url)} (sha256 ${sha256(bytes)})`
  const tree = await unpack(bytes, source.subPath, context)
  if (tree) return { tree, origin }
  if (!/\S/.test(bytes.toString('latin1'))) throw new PackageError(`${urlText(url)} answered with an empty file`)
  if (source.subPath) throw new PackageError(`subPath is set, but ${urlText(url)} is not a tar, tgz or zip archive`)
  return { tree: new Map([[fileName(url), bytes]]), origin }
}

/** Templating goes by a file's extension, and a URL need not have one. */
function fileName({ pathname }: URL): string {
  const name = cleanPath(pathname.split('/').at(-1) || 'download')
  return /\.(ya?ml|star|txt)$/i.test(name) ? name : `${name}.yaml`
}
