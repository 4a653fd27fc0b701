import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { create } from 'tar'

export interface BundleRegistry {
  /** The bundle's reference. */
  readonly image: string
  /** How many requests it has had, and how many of them were for the layer. */
  readonly counts: { requests: number; layers: number }
  stop(): void
}

const MANIFEST = 'application/vnd.oci.image.manifest.v1+json'

/** Serves one directory as the imgpkg bundle `<name>:<tag>`, from a read-only registry on loopback, which may need a login. */
export async function serveBundle(
  directory: string,
  name: string,
  tag: string,
  login?: { readonly username: string; readonly password: string },
): Promise<BundleRegistry> {
  const served = new Map<string, Buffer>()
  const digestOf = (body: Buffer): string => `sha256:${createHash('sha256').update(body).digest('hex')}`
  const add = (collection: string, mediaType: string, body: Buffer): object => {
    served.set(`/v2/${name}/${collection}/${digestOf(body)}`, body)
    return { mediaType, digest: digestOf(body), size: body.length }
  }
  const json = (value: object): Buffer => Buffer.from(JSON.stringify(value))

  const layer = await create({ cwd: directory, portable: true }, ['.']).concat()
  const config = json({
    config: { Labels: { 'dev.carvel.imgpkg.bundle': 'true' } },
    rootfs: { type: 'layers', diff_ids: [digestOf(layer)] },
  })
  const manifest = json({
    schemaVersion: 2,
    mediaType: MANIFEST,
    config: add('blobs', 'application/vnd.oci.image.config.v1+json', config),
    layers: [add('blobs', 'application/vnd.oci.image.layer.v1.tar', layer)],
  })
  add('manifests', MANIFEST, manifest)
  served.set(`/v2/${name}/manifests/${tag}`, manifest)

  const counts = { requests: 0, layers: 0 }
  const server = createServer(({ url = '', headers }, response) => {
    const body = served.get(url)
    counts.requests++
    if (login && headers.authorization !== `Basic ${btoa(`${login.username}:${login.password}`)}`)
      return void response.writeHead(401, { 'www-authenticate': 'Basic realm="demo"' }).end()
    if (body === layer) counts.layers++
    if (!body) return void response.writeHead(404).end()
    const type = body === manifest ? MANIFEST : 'application/octet-stream'
    response.writeHead(200, { 'content-type': type, 'docker-content-digest': digestOf(body) }).end(body)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    image: `127.0.0.1:${(server.address() as AddressInfo).port}/${name}:${tag}`,
    counts,
    stop: () => server.close(),
  }
}
