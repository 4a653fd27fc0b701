import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { connect } from 'node:http2'
import { request } from 'node:https'
import { text } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import { issueAuthority, issueLeaf } from '../../src/webhook/certificates/issue.js'

export async function localCertificate() {
  const validity = { now: Date.now(), lifetimeMs: 86_400_000 }
  const authority = await issueAuthority(validity)
  return { ...(await issueLeaf(authority, ['127.0.0.1'], validity)), ca: authority.cert }
}

/** A logger that keeps its lines. */
export function recordingLogger(lines: any[] = [], bound = {}) {
  const at = (level) => (fields, message) => void lines.push({ level, message, ...bound, ...fields })
  const child = (fields) => recordingLogger(lines, { ...bound, ...fields })
  return { lines, debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error'), child }
}

export function reviewOf(request = {}, apiVersion = 'admission.k8s.io/v1') {
  return { apiVersion, kind: 'AdmissionReview', request: { uid: 'review-1', operation: 'CREATE', ...request } }
}

/** One request on a new connection: a POST if it has a body. `response` and `patch` are those of the review. */
export async function call({ port, ca }, path, { body, http2 = false, type = 'application/json', ...tls }: any = {}) {
  const payload = typeof body === 'object' ? JSON.stringify(body) : body
  const method = payload === undefined ? 'GET' : 'POST'
  let status, reply
  if (http2) {
    const session = connect(`https://127.0.0.1:${port}`, { ca, ...tls }).on('error', () => {})
    try {
      const stream = session.request({ ':method': method, ':path': path, 'content-type': type }).end(payload)
      status = (await once(stream, 'response'))[0][':status']
      reply = await text(stream)
    } finally {
      session.destroy()
    }
  } else {
    const options = { host: '127.0.0.1', port, path, method, ca, agent: false, headers: { 'content-type': type } }
    const [response] = await once(request({ ...options, ...tls }).end(payload), 'response')
    status = response.statusCode
    reply = await text(response)
  }
  const review = reply.startsWith('{') ? JSON.parse(reply) : undefined
  const patch = review?.response?.patch && JSON.parse(Buffer.from(review.response.patch, 'base64').toString())
  return { status, text: reply, review, response: review?.response, patch }
}

/** Runs `deputy` from source. It is given no kubeconfig but by flag, and no instance metadata but by `env`. */
export function deputy(args: string[], env = {}) {
  const root = fileURLToPath(new URL('../..', import.meta.url))
  const child = spawn(process.execPath, ['--import', 'tsx', 'src/cli/main.ts', ...args], {
    cwd: root,
    env: { ...process.env, KUBECONFIG: '/nonexistent/kubeconfig', AWS_EC2_METADATA_DISABLED: 'true', ...env },
  })
  const output = { stdout: '', stderr: '' }
  child.stdout.on('data', (chunk) => (output.stdout += chunk))
  child.stderr.on('data', (chunk) => (output.stderr += chunk))
  const logged = (message) =>
    output.stderr
      .split('\n')
      .filter((line) => line.startsWith('{') && line.endsWith('}'))
      .map((line) => JSON.parse(line))
      .find((line) => line.msg === message) ?? false
  return { child, output, logged, exited: once(child, 'close').then(([code]) => code) }
}

/** Resolves once the server has taken up that many reviews. `replies` then gives their patches, as text. */
export async function burst({ port, ca }, path, body, count) {
  const session = connect(`https://127.0.0.1:${port}`, { ca })
  const post = (to) => session.request({ ':method': 'POST', ':path': to, 'content-type': 'application/json' })
  const streams = Array.from({ length: count }, () => post(path).end(JSON.stringify(body)))
  const replies = Promise.all(streams.map((stream) => text(stream)))
  await Promise.all(streams.map((stream) => once(stream, 'finish')))
  // A connection keeps its order, so this answer comes after the server has read them all.
  await text(post('/healthz').end())
  const patchOf = (reply) => Buffer.from(JSON.parse(reply).response.patch ?? '', 'base64').toString()
  return { replies: replies.then((texts) => texts.map(patchOf)).finally(() => session.close()) }
}
