import { once } from 'node:events'
import { Agent, type IncomingMessage, request } from 'node:http'
import { text } from 'node:stream/consumers'
import { type Client, type KubeObject, connect } from 'kube-deputy'
import type { FaultProxy } from 'kube-deputy/testing'
import { startControlPlane } from '../../src/testing/control-plane/control-plane.js'
import { startProxy } from '../../src/testing/proxy/proxy.js'

/** A cluster whose etcd can be written to directly, which costs a fraction of a create. Readers cannot tell. */
export interface StorageCluster extends AsyncDisposable {
  readonly kubeconfig: string
  readonly client: Client
  /** Stores a whole core object, with its kind, UID and creation time. Resolves to its resource version. */
  put(plural: string, object: { metadata: Pick<KubeObject['metadata'], 'name' | 'namespace'> }): Promise<string>
  /** Resolves once the API server's own cache has every `put` so far. */
  caughtUp(plural: string): Promise<void>
  startProxy(): Promise<FaultProxy>
}

const base64 = (value: string): string => Buffer.from(value).toString('base64')

export async function startStorageCluster(): Promise<StorageCluster> {
  // On a busy machine, a list without pages can take longer than the usual minute.
  const plane = await startControlPlane({ apiServerFlags: ['--request-timeout=10m'] })
  const { kubeconfig } = plane.files
  const client = connect({ kubeconfig })
  const agent = new Agent({ keepAlive: true })
  let revision = 0
  return {
    kubeconfig,
    client,
    async put(plural, object) {
      const key = `/registry/${plural}/${object.metadata.namespace}/${object.metadata.name}`
      const sent = request(`${plane.etcdUrl}/v3/kv/put`, { method: 'POST', agent })
      sent.end(JSON.stringify({ key: base64(key), value: base64(JSON.stringify(object)) }))
      const [response] = (await once(sent, 'response')) as [IncomingMessage]
      const reply = await text(response)
      if (response.statusCode !== 200) throw new Error(`etcd refused ${key}: ${reply}`)
      const { header } = JSON.parse(reply) as { header: { revision: string } }
      revision = Math.max(revision, Number(header.revision))
      return header.revision
    },
    async caughtUp(plural) {
      const query = { resourceVersion: revision, resourceVersionMatch: 'NotOlderThan' }
      await client.request({ path: `/api/v1/namespaces/default/${plural}`, query })
    },
    startProxy: () => startProxy(plane, {}),
    async [Symbol.asyncDispose]() {
      agent.destroy()
      client.close()
      await plane.stop()
    },
  }
}
