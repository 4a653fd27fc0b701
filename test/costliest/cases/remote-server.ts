import { once } from 'node:events'
import { createServer } from 'node:https'
import type { AddressInfo } from 'node:net'
import { gzipSync } from 'node:zlib'
import { Secret } from 'kube-deputy/kinds'
import { issueAuthority, issueLeaf } from '../../../src/webhook/certificates/issue.js'
import type { Input } from './package-inputs.js'

const NAME = 'kubeconfig'

/** An App for another cluster, whose server answers every request with the same JSON. */
export function answeredWith(json: () => string, expected: RegExp): Input {
  return {
    expected,
    spec: () => ({
      serviceAccountName: undefined,
      cluster: { kubeconfigSecretRef: { name: NAME } },
      fetch: [{ inline: { paths: { 'a.yaml': '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}' } } }],
    }),
    async prepare(client, namespace) {
      const validity = { now: Date.now(), lifetimeMs: 86_400_000 }
      const authority = await issueAuthority(validity)
      const [body, headers] = [gzipSync(json()), { 'content-type': 'application/json', 'content-encoding': 'gzip' }]
      const server = createServer(await issueLeaf(authority, ['127.0.0.1'], validity), (_, response) =>
        response.writeHead(200, headers).end(body),
      )
      await once(server.listen(0, '127.0.0.1'), 'listening')
      const address = `https://127.0.0.1:${(server.address() as AddressInfo).port}`
      const value = JSON.stringify({
        'current-context': 'c',
        contexts: [{ name: 'c', context: { cluster: 'c' } }],
        clusters: [{ name: 'c', cluster: { server: address, 'certificate-authority-data': btoa(authority.cert) } }],
      })
      await client.create(Secret, { metadata: { namespace, name: NAME }, stringData: { value } })
      return async () => server.close().closeAllConnections()
    },
  }
}
