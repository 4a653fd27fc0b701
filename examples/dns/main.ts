// Runs the controller on a throwaway cluster, against the fake provider.
import { createManager } from 'kube-deputy'
import { Secret } from 'kube-deputy/kinds'
import { startCluster } from 'kube-deputy/testing'
import { addDns } from './controller.js'
import { CREDENTIALS } from './credentials.js'
import { startProvider } from './fake-provider.js'
import { DnsRecord } from './record.js'

const [cluster, provider] = await Promise.all([startCluster(), startProvider()])
try {
  provider.account('demo')
  const [namespace, spec] = ['default', { name: 'www.example.com', type: 'A', value: '192.0.2.1', secretName: 'dns' }]
  await cluster.install(
    DnsRecord,
    { ...Secret, metadata: { namespace, name: 'dns', labels: { [CREDENTIALS]: '' } }, stringData: { token: 'demo' } },
    { ...DnsRecord, metadata: { namespace, name: 'www' }, spec },
  )
  const manager = createManager({ name: 'dns', client: cluster.client })
  addDns(manager, provider.url)
  console.log(`In another terminal:
  export KUBECONFIG='${cluster.kubeconfig}'
  ${cluster.binaries.kubectl ?? 'kubectl'} get dnsrecords
  curl -H 'Authorization: Bearer demo' '${provider.url}/records?name=www.example.com'
Press Ctrl-C to stop.`)
  await manager.run()
} finally {
  await Promise.all([cluster.stop(), provider.stop()])
}
