// Our side of the cache benchmark. It answers the commands that subject.ts describes.
import { createInterface } from 'node:readline'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { crc32 } from 'node:zlib'
import { connect, createCache } from 'kube-deputy'
import { Pod } from 'kube-deputy/kinds'

let pods
let updates = 0

const commands = {
  ready: () => 0,
  updates: () => updates,
  async sync() {
    pods = createCache({ client: connect() }).informer(Pod)
    pods.on(({ type }) => type === 'update' && updates++)
    await pods.synced()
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
    for (const { metadata, spec, status } of pods.peekAll()) {
      const { namespace, name, resourceVersion } = metadata
      sum += crc32(`${namespace} ${name} ${resourceVersion} ${spec.containers[0].image} ${status.podIP}\n`)
    }
    return sum
  },
}

for await (const line of createInterface({ input: process.stdin })) console.log(String(await commands[line]()))
process.exit()
