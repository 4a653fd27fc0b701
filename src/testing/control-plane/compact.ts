import { call } from './loopback.js'

/** Discards etcd's history. */
export async function compactEtcd(url: string): Promise<void> {
  // A write first, so that the latest version that any client has seen is history too.
  const body = { key: Buffer.from('/kube-deputy/compaction').toString('base64') }
  const { header } = JSON.parse(await call(`${url}/v3/kv/put`, { body })) as { header: { revision: string } }
  await call(`${url}/v3/kv/compaction`, { body: { revision: header.revision, physical: true } })
}
