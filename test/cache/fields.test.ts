import { createCache } from 'kube-deputy'
import { Event, Job, Node, Pod, ReplicationController } from 'kube-deputy/kinds'
import { beforeAll, expect, onTestFinished, test } from 'vitest'
import { useCluster } from '../support/cluster.js'

const world = useCluster()
const namespace = 'default'
const containers = [{ name: 'c', image: 'i' }]

beforeAll(async () => {
  const { admin } = world
  const template = { metadata: { labels: { a: 'b' } }, spec: { containers } }
  for (const name of ['plain', 'set']) {
    const metadata = { namespace, name }
    const set = name === 'set'
    await admin.create(Job, { metadata, spec: { template: { spec: { containers, restartPolicy: 'Never' } } } })
    await admin.create(ReplicationController, { metadata, spec: { selector: { a: 'b' }, template } })
    await admin.create(Pod, { metadata, spec: { containers, ...(set && { nodeName: '0', hostNetwork: true }) } })
    await admin.create(Node, { metadata: { name }, spec: { unschedulable: set } })
    const source = set ? { source: { component: 'x' } } : { reportingComponent: 'y' }
    await admin.create(Event, { metadata, involvedObject: { namespace, name }, ...source })
  }
  const key = { namespace, name: 'set' }
  await admin.patch(Job, key, { status: { succeeded: 1 } }, { subresource: 'status' })
  await admin.patch(ReplicationController, key, { status: { replicas: 1 } }, { subresource: 'status' })
  await admin.patch(
    Pod,
    key,
    { status: { podIP: '10.0.0.1', podIPs: [{ ip: '10.0.0.1' }] } },
    { subresource: 'status' },
  )
})

test.each([
  [Job, ['status.successful=1', 'status.successful=0', 'status.successful!=1', 'status.successful=']],
  [ReplicationController, ['status.replicas=0', 'status.replicas=1']],
  [Node, ['spec.unschedulable=false', 'spec.unschedulable=true', 'spec.unschedulable=']],
  [Event, ['source=x', 'source=y', 'reportingComponent=y', 'involvedObject.name=set']],
  [
    Pod,
    [
      'spec.nodeName=0',
      'spec.nodeName=',
      'spec.host=0',
      'spec.hostNetwork=false',
      'status.podIP=10.0.0.1',
      'status.podIPs=',
    ],
  ],
] as const)('an informer of %o selects by field as the server does', async (kind: any, selectors) => {
  const cache = createCache({ client: world.admin })
  onTestFinished(() => cache.stop())
  const informer = cache.informer(kind)
  const names = (reader: any, of: any) =>
    Promise.all(
      selectors.map(async (fields) => {
        const objects = await reader.list(of, { namespace, fields })
        return `${fields}: ${objects.map(({ metadata }: any) => metadata.name).join()}`
      }),
    )
  const wanted = await names(world.admin, kind)
  expect(wanted.join()).toContain('set')
  expect([await names(cache, informer), await names(cache, kind)]).toEqual([wanted, wanted])
})
