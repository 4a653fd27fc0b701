import assert from 'node:assert/strict'
import { connect } from 'node:http2'
import { Agent, request } from 'node:https'
import type { Readable } from 'node:stream'
import jsonpatch, { type Operation } from 'fast-json-patch'
import type { Pod } from 'kube-deputy/kinds'
import { accountAt, type BenchAccount, podOf, reviewOf } from './reviews.js'

const PATH = '/mutate?timeout=10s'
const HEADERS = { 'content-type': 'application/json', accept: 'application/json, */*' }

export interface Target {
  readonly port: number
  readonly ca: string
}

export interface Load {
  readonly protocol: 'h2' | 'http/1.1'
  readonly reviews: number
  /** Reviews in flight. Each one answered makes way for the next. */
  readonly concurrency: number
  /** The reviews take turns among this many accounts. */
  readonly accounts: number
}

interface Channel {
  post(body: Buffer): Promise<string>
  close(): void
}

function collect(stream: Readable, resolve: (text: string) => void): void {
  let text = ''
  stream.setEncoding('utf8')
  stream.on('data', (chunk: string) => (text += chunk)).on('end', () => resolve(text))
}

function open({ port, ca }: Target, protocol: Load['protocol']): Channel {
  if (protocol === 'h2') {
    // A failure reaches each stream too.
    const session = connect(`https://127.0.0.1:${port}`, { ca }).on('error', () => {})
    // The API server's window. With Node's 64 KB, replies would queue for it, and p99 would measure that.
    session.once('connect', () => session.setLocalWindowSize(1 << 30))
    return {
      post: (body) =>
        new Promise((resolve, reject) => {
          const headers = { ...HEADERS, ':method': 'POST', ':path': PATH, 'content-length': body.length }
          collect(session.request(headers).on('error', reject).end(body), resolve)
        }),
      close: () => session.destroy(),
    }
  }
  const agent = new Agent({ keepAlive: true, ca })
  const options = { host: '127.0.0.1', port, path: PATH, method: 'POST', headers: HEADERS, agent }
  return {
    post: (body) =>
      new Promise((resolve, reject) => {
        request(options, (response) => collect(response, resolve))
          .on('error', reject)
          .end(body)
      }),
    close: () => agent.destroy(),
  }
}

/** Applies the patch, and looks for the account's role and its token in every container. */
function check(reply: string, account: BenchAccount): void {
  const { response } = JSON.parse(reply) as { response: { uid: string; patch?: string; warnings?: string[] } }
  assert.equal(response.uid, `review-of-${account.name}`)
  assert.equal(response.warnings, undefined)
  const patch = JSON.parse(Buffer.from(response.patch ?? '', 'base64').toString() || '[]') as Operation[]
  const { spec } = jsonpatch.applyPatch(podOf(account) as Pod, patch).newDocument
  assert.equal(spec.volumes?.[0]?.name, 'aws-iam-token', `the pod of ${account.name} got no token`)
  for (const { env, volumeMounts } of spec.containers) {
    assert.equal(env?.find(({ name }) => name === 'AWS_ROLE_ARN')?.value, account.role)
    assert.equal(volumeMounts?.at(-1)?.name, 'aws-iam-token')
  }
}

/** Sends the reviews, checks every reply, and resolves to their latencies in milliseconds, ascending. */
export async function sendLoad(target: Target, { protocol, reviews, concurrency, accounts }: Load): Promise<number[]> {
  const bodies = Array.from({ length: Math.min(accounts, reviews) }, (_, index) => reviewOf(accountAt(index)))
  // Checked afterwards, so that checking does not slow the sender. An account's replies are all alike.
  const replies = bodies.map(() => new Set<string>())
  const latencies: number[] = []
  const channel = open(target, protocol)
  let sent = 0
  async function work(): Promise<void> {
    while (sent < reviews) {
      // The first of each worker waits for the connection too.
      const isTimed = sent >= concurrency
      const index = sent++ % bodies.length
      const start = performance.now()
      replies[index]!.add(await channel.post(bodies[index]!))
      if (isTimed) latencies.push(performance.now() - start)
    }
  }
  try {
    await Promise.all(Array.from({ length: concurrency }, work))
  } finally {
    channel.close()
  }
  replies.forEach((distinct, index) => distinct.forEach((reply) => check(reply, accountAt(index))))
  return latencies.sort((a, b) => a - b)
}
