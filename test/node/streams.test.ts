// The library's exec, logs and portForward, against a real kubelet and container runtime.
import { createHash, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { Pod } from 'kube-deputy/kinds'
import { eventually, until } from 'kube-deputy/testing'
import { beforeAll, expect, test } from 'vitest'
import { client, cluster, useEmptyCluster } from './support/cluster.js'
import { podOf, startPod, stateOf, terminated } from './support/pods.js'

const namespace = 'streams'
const SERVER = `
  net.createServer((socket) => socket.on('error', () => {}).end('hello')).listen(8001)
  http.createServer((request, response) => request.pipe(response)).listen(8000, () => console.log('listening'))`
const digest = (bytes) => createHash('md5').update(bytes).digest('hex')
let pod

useEmptyCluster()
beforeAll(async () => {
  await cluster.createNamespace(namespace)
  pod = await startPod(podOf({ namespace, name: 'server' }, { command: ['node', '-e', SERVER] }))
})

test('followLogs yields the line of a running pod, and logs takes each option', async () => {
  for await (const line of client.followLogs(pod)) {
    expect(line).toBe('listening')
    break
  }
  expect(await client.logs(pod, { tailLines: 1 })).toBe('listening\n')
  expect(await client.logs(pod, { tailLines: 0 })).toBe('')
  expect(await client.logs(pod, { since: new Date(Date.now() + 60_000) })).toBe('')
  expect(await client.logs(pod, { timestamps: true })).toMatch(/^\d{4}-\S+ listening\n$/)
  await expect(client.logs(pod, { previous: true })).rejects.toThrow('previous terminated container')
})

test('exec gives both outputs and the code', async () => {
  const result = await client.exec(pod, ['sh', '-c', 'echo out; echo err >&2; exit 3'], { throwOnFailure: false })
  expect(result).toMatchObject({ stdout: 'out\n', stderr: 'err\n', exitCode: 3 })
  await expect(client.exec(pod, ['sh', '-c', 'kill -9 $$'])).rejects.toMatchObject({ exitCode: 137 })
  await expect(client.exec(pod, ['missing'])).rejects.toThrow('not found')
  await expect(client.exec(pod, ['sleep', '600'], { signal: AbortSignal.timeout(5000) })).rejects.toThrow(
    /timeout|abort/i,
  )
})

test('exec takes empty input, long input, and input that is not read to its end', async () => {
  expect((await client.exec(pod, ['cat'], { stdin: '' })).stdout).toBe('')
  const stdin = randomBytes(4 << 20)
  expect((await client.exec(pod, ['md5sum'], { stdin })).stdout).toContain(digest(stdin))
  // No more than a pipe holds. With more, containerd sometimes never reports the command's end.
  expect((await client.exec(pod, ['head', '-c', '3'], { stdin: 'abc'.repeat(10_000) })).stdout).toBe('abc')
})

test('exec streams 8 MiB to a slow reader', async () => {
  let size = 0
  await client.exec(pod, ['head', '-c', `${8 << 20}`, '/dev/zero'], {
    onStdout: (chunk) => ((size += chunk.length), sleep(20)),
  })
  expect(size).toBe(8 << 20)
})

test('portForward carries three long exchanges at once, and a server that speaks first', async () => {
  await using echo = await client.portForward(pod, 8000)
  const exchange = async (body = randomBytes(1 << 20)) => {
    const response = await fetch(`http://127.0.0.1:${echo.port}`, { method: 'POST', body })
    expect(digest(Buffer.from(await response.arrayBuffer()))).toBe(digest(body))
  }
  await Promise.all([exchange(), exchange(), exchange()])
  await using greeter = await client.portForward(pod, 8001)
  expect(Buffer.concat(await connect(greeter.port, '127.0.0.1').toArray()).toString()).toBe('hello')
})

test('portForward reports a closed port', async () => {
  const errors = []
  await using tunnel = await client.portForward(pod, 8999, { onError: ({ message }) => errors.push(message) })
  await once(connect(tunnel.port, '127.0.0.1').resume(), 'close').catch(() => {})
  await eventually(() => expect(errors.join()).toContain('connection refused'))
})

test('followLogs ends with the container, after which exec is refused', async () => {
  const script = 'echo one; until [ -e /tmp/end ]; do sleep 1; done; printf two'
  const job = await startPod(podOf({ namespace, name: 'job' }, { command: ['sh', '-c', script] }))
  const lines = []
  for await (const line of client.followLogs(job)) {
    if (lines.push(line) === 1) await client.exec(job, ['sh', '-c', '(sleep 5; touch /tmp/end) >/dev/null 2>&1 &'])
  }
  expect(lines).toEqual(['one', 'two'])
  await terminated(job.metadata)
  await expect(client.exec(job, ['true'])).rejects.toThrow(/container|pod/)
})

test('a container that has not started has no logs, and runs nothing', async () => {
  const absent = await client.create(
    Pod,
    podOf({ namespace, name: 'absent' }, { image: 'localhost/absent', imagePullPolicy: 'Never' }),
  )
  await until(async () => (await stateOf(absent.metadata))?.waiting)
  await expect(client.logs(absent)).rejects.toThrow('waiting to start')
  await expect(client.exec(absent, ['true'])).rejects.toThrow(/container not found|pod does not exist/)
})

test('exec fails when its pod is deleted', async () => {
  const onStdout = () => client.delete(Pod, pod.metadata)
  await expect(client.exec(pod, ['sh', '-c', 'echo; sleep 600'], { onStdout })).rejects.toMatchObject({ exitCode: 137 })
})
