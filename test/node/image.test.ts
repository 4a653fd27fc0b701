// The images, run as plain pods.
import { Pod } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { beforeAll, expect, test } from 'vitest'
import { client, cluster, useEmptyCluster } from './support/cluster.js'
import { IMAGE, PACKAGES_IMAGE, SCAFFOLD_IMAGE, VERSION } from './support/images.js'
import { ASSIGNED_USER, outputOf, podOf, startPod, watchExit } from './support/pods.js'

const namespace = 'images'

useEmptyCluster()
beforeAll(() => cluster.createNamespace(namespace))

test('the entry point is the deputy command', async () => {
  expect(await outputOf(podOf({ namespace, name: 'version' }, { args: ['version'] }))).toBe(`${VERSION}\n`)
})

test('deputy init writes a project with a whole copy of the package', async () => {
  const script = 'deputy init /work/project --webhook >/dev/null && cd /work/project && ls && tar -tf vendor/*.tgz'
  const container = { command: ['sh', '-c', script], volumeMounts: [{ name: 'work', mountPath: '/work' }] }
  const spec = { securityContext: ASSIGNED_USER, volumes: [{ name: 'work', emptyDir: {} }] }
  const files = (await outputOf(podOf({ namespace, name: 'init' }, container, spec))).split('\n')
  const packed = ['dist/index.js', 'dist/index.d.ts', 'README.md', 'docs/README.md', 'charts/kube-deputy/Chart.yaml']
  expect(files).toEqual(expect.arrayContaining(['Dockerfile', 'src', ...packed.map((path) => `package/${path}`)]))
})

test.each([
  ['default', IMAGE, ['app-labels']],
  ['packages', PACKAGES_IMAGE, ['packages']],
  ['scaffold', SCAFFOLD_IMAGE, undefined],
])('the %s image obeys a SIGTERM that comes while Node is loading', async (name, image, args) => {
  // Holds Node before the first line of the program, and so before any handler of signals.
  const stall = encodeURIComponent('console.log("loading"); await new Promise((resolve) => setTimeout(resolve, 1e9))')
  const env = [{ name: 'NODE_OPTIONS', value: `--import=data:text/javascript,${stall}` }]
  const { metadata } = await startPod(
    podOf({ namespace, name }, { image, args, env }, { terminationGracePeriodSeconds: 120 }),
  )
  await eventually(async () => expect(await client.logs(metadata)).toBe('loading\n'))
  const exitCode = await watchExit(metadata)
  await client.delete(Pod, metadata)
  expect(await exitCode()).toBe(128 + 15)
})
