import { z } from 'zod'
import { PackageError } from '../errors.js'
import { basicAuthorization, type Data } from '../references.js'
import type { StepContext } from '../settings.js'
import { download, HttpStatusError, parseUrl, verifySha256 } from './download.js'

/** One repository of an OCI registry that holds Helm charts. */
export interface Registry {
  tags(): Promise<string[]>
  chart(tag: string): Promise<Buffer>
}

const MANIFEST = 'application/vnd.oci.image.manifest.v1+json'
const CHART_LAYERS = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip']
const TAGS_PER_PAGE = 100

const tokenReply = z.object({ token: z.string().optional(), access_token: z.string().optional() })
const tagsReply = z.object({ tags: z.array(z.string()).nullable() })
const manifestReply = z.object({ layers: z.array(z.object({ mediaType: z.string(), digest: z.string() })) })

function parseReply<T>(schema: z.ZodType<T>, body: Buffer, what: string): T {
  try {
    return schema.parse(JSON.parse(body.toString()))
  } catch {
    throw new PackageError(`the registry did not answer with ${what}`)
  }
}

export function openRegistry(host: string, name: string, secret: Data | undefined, context: StepContext): Registry {
  const base = parseUrl(`https://${host === 'docker.io' ? 'registry-1.docker.io' : host}/v2/${name}/`)
  const givenToken = secret?.get('token')?.toString().trim()
  const login = secret && !givenToken ? basicAuthorization(secret) : undefined
  let authorization = givenToken && `Bearer ${givenToken}`

  async function answer(challenge: string): Promise<string | undefined> {
    const field = (key: string): string | undefined => new RegExp(`\\b${key}="([^"]*)"`).exec(challenge)?.[1]
    if (!/^bearer /i.test(challenge)) return login
    const realm = parseUrl(field('realm') ?? '')
    if (realm.protocol !== 'https:') throw new PackageError('the registry asks for a login that is not encrypted')
    realm.searchParams.set('service', field('service') ?? '')
    realm.searchParams.set('scope', field('scope') ?? `repository:${name}:pull`)
    const reply = parseReply(tokenReply, await download(realm, context, { authorization: login }), 'a token')
    return `Bearer ${reply.token ?? reply.access_token}`
  }

  async function get(path: string, accept = '*/*'): Promise<Buffer> {
    const url = new URL(path, base)
    try {
      return await download(url, context, { authorization, accept })
    } catch (error) {
      if (authorization || !(error instanceof HttpStatusError) || error.status !== 401) throw error
      authorization = await answer(error.headers['www-authenticate'] ?? '')
      return download(url, context, { authorization, accept })
    }
  }

  return {
    async tags() {
      const tags = new Set<string>()
      for (let after = ''; ;) {
        const body = await get(`tags/list?n=${TAGS_PER_PAGE}${after}`)
        const page = parseReply(tagsReply, body, 'a list of tags').tags ?? []
        const known = tags.size
        for (const tag of page) tags.add(tag)
        if (tags.size - known < TAGS_PER_PAGE) return [...tags]
        after = `&last=${encodeURIComponent(page.at(-1) ?? '')}`
      }
    },
    async chart(tag) {
      const body = await get(`manifests/${encodeURIComponent(tag)}`, MANIFEST)
      const { layers } = parseReply(manifestReply, body, 'a manifest')
      const layer = layers.find(({ mediaType }) => CHART_LAYERS.includes(mediaType))
      if (!layer) throw new PackageError(`${name}:${tag} is not a Helm chart`)
      const archive = await get(`blobs/${layer.digest}`)
      verifySha256(archive, layer.digest)
      return archive
    },
  }
}
