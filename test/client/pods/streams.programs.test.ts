import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { afterAll, beforeAll } from 'vitest'
import { useCluster } from '../../support/cluster.js'
import { testStreams } from './streams.js'

// Neither end is ours here: the API server has its default settings, and the kubelet is Kubernetes' streaming server.
const world = useCluster()
let kubelet, port
beforeAll(async () => {
  kubelet = spawn('stand-in-kubelet', { stdio: ['pipe', 'pipe', 'ignore'] })
  await once(kubelet, 'spawn')
  port = Number(await once(kubelet.stdout, 'data'))
})
afterAll(() => kubelet.stdin.end())

testStreams(world, () => port)
