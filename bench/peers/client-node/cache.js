// The cache baseline on @kubernetes/client-node: its informer, as its own examples use it.
// It answers the commands that bench/cache/subject.ts describes.
import { createInterface } from 'node:readline'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { crc32 } from 'node:zlib'
import { CoreV1Api, KubeConfig, makeInformer } from '@kubernetes/client-node'

let pods
let updates = 0

const commands = {
  ready: () => 0,
  updates: () => updates,
  async sync() {
    const config = new KubeConfig()
    config.loadFromFile(process.env.KUBECONFIG)
    const api = config.makeApiClient(CoreV1Api)
    pods = makeInformer(config, '/api/v1/pods', () => api.listPodForAllNamespaces())
    pods.on('update', () => updates++)
    pods.on('error', (error) => console.error(error))
    await pods.start()
    return 0
  },
  heap() {
    setFlagsFromString('--expose-gc')
    runInNewContext('gc(); gc()')
    const { heapUsed, arrayBuffers } = process.memoryUsage()
    return heapUsed + arrayBuffers
  },
  digest() {
    let sum = 0
    for (const { metadata, spec, status } of pods.list()) {
      const { namespace, name, resourceVersion } = metadata
      sum += crc32(`${namespace} ${name} ${resourceVersion} ${spec.containers[0].image} ${status.podIP}\n`)
    }
    return sum
  },
}

for await (const line of createInterface({ input: process.stdin })) console.log(String(await commands[line]()))
process.exit()
