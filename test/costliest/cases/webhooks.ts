import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { type ClientHttp2Session, connect, type SecureClientSessionOptions, type Settings } from 'node:http2'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { connect as connectTls } from 'node:tls'
import { ServiceAccount } from 'kube-deputy/kinds'
import type { TestCluster } from 'kube-deputy/testing'
import { issueAuthority, issueLeaf } from '../../../src/webhook/certificates/issue.js'
import { freePort, inParallel } from '../../../bench/harness/work.js'
import type { Case, Suite } from '../types.js'
import { connectionCases, type Dialer } from './connections.js'

interface Stage extends Dialer {
  readonly cluster: TestCluster
}

const MiB = 2 ** 20
const NAMESPACE = 'tenant'
const ROLE_ANNOTATION = 'eks.amazonaws.com/role-arn'
const ROLE = 'arn:aws:iam::111122223333:role/app'

function reviewOf(spec: object = {}, metadata: object = {}): string {
  const object = { metadata, spec: { serviceAccountName: 'app', containers: [{ name: 'a' }], ...spec } }
  const userInfo = { username: `system:serviceaccount:${NAMESPACE}:app` }
  const kind = { group: '', version: 'v1', kind: 'Pod' }
  const request = { uid: '1', operation: 'CREATE', kind, namespace: NAMESPACE, userInfo, object }
  return JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request })
}

/** Resolves to the reply's status. */
async function post(session: ClientHttp2Session, path: string, body: string | Buffer, ends = true): Promise<number> {
  const stream = session.request({ ':method': 'POST', ':path': path, 'content-type': 'application/json' })
  stream.on('error', () => {}).write(body)
  if (ends) stream.end()
  const [headers] = await once(stream.resume(), 'response', { signal: AbortSignal.timeout(60_000) })
  return Number(headers[':status'])
}

function casesFor(path: string, longReplyReview: string | undefined): Case<Stage>[] {
  /** `count` copies of a body at once on each connection, all of which must get one of the statuses. */
  const flood = (
    name: string,
    body: () => string,
    expected: number[],
    { count = 35, connections = 1, ends = true } = {},
  ): Case<Stage> => ({
    name,
    async run(stage) {
      const bytes = Buffer.from(body())
      const sessions = Array.from({ length: connections }, () => stage.connect())
      const posts = sessions.flatMap((session) => Array.from({ length: count }, () => post(session, path, bytes, ends)))
      const codes = await Promise.all(posts).finally(() => sessions.forEach((session) => session.destroy()))
      const tally = [...new Set(codes)]
        .map((code) => `${codes.filter((each) => each === code).length} × ${code}`)
        .join(', ')
      if (codes.some((code) => !expected.includes(code))) throw new Error(`the replies were ${tally}`)
      return tally
    },
  })
  const many = (length: number, item: object = {}): object[] => Array.from({ length }, () => item)
  const region = { annotations: { 'eks.amazonaws.com/region': 'a'.repeat(250_000) } }
  return [
    flood('an ordinary 3 MiB pod, eight at once', () => reviewOf({ note: 'a'.repeat(3 * MiB) }), [200], { count: 8 }),
    flood('35 unfinished bodies of 15 MiB', () => ' '.repeat(15 * MiB), [408, 503], { ends: false }),
    flood('10,000 unfinished bodies of one byte', () => '{', [408, 503], { count: 250, connections: 40, ends: false }),
    flood('35 bodies of 15 MiB', () => reviewOf({ note: 'a'.repeat(15 * MiB) }), [200, 503]),
    flood('15 MiB of empty objects', () => reviewOf({ volumes: many(5 * MiB) }), [413, 503], { count: 3 }),
    flood('35 bodies of 600,000 empty objects', () => reviewOf({ volumes: many(600_000) }), [200, 503]),
    flood('35 pods of 15,000 containers', () => reviewOf({ containers: many(15_000) }), [200, 503]),
    flood('a long region for 15,000 containers', () => reviewOf({ containers: many(15_000) }, region), [200, 503]),
    ...connectionCases(path, longReplyReview),
    {
      name: '1,200 accounts with 250 KB annotations',
      async run({ cluster: { client } }) {
        const key = (index: number): { namespace: string; name: string } => ({
          namespace: NAMESPACE,
          name: `long-${index}`,
        })
        const annotations = (index: number): Record<string, string> => ({
          [ROLE_ANNOTATION]: `${ROLE}${index}`.padEnd(250_000, 'a'),
        })
        await inParallel(
          1200,
          (index) => client.create(ServiceAccount, { metadata: { ...key(index), annotations: annotations(index) } }),
          4,
        )
        await inParallel(1200, (index) => client.delete(ServiceAccount, key(index)), 4)
        return 'all were seen'
      },
    },
  ]
}

/** `longReplyReview` is a short review that gets a long reply, where the service has one. */
function webhookSuite(service: string, path: string, longReplyReview?: string): Suite<Stage> {
  return {
    memoryMiB: 512,
    async prepare(cluster) {
      await cluster.createNamespace(NAMESPACE)
      const [labels, annotations] = [{ 'app.kubernetes.io/name': 'app' }, { [ROLE_ANNOTATION]: ROLE }]
      await cluster.client.create(ServiceAccount, {
        metadata: { namespace: NAMESPACE, name: 'app', labels, annotations },
      })
    },
    async open({ cluster, start }) {
      const validity = { now: Date.now(), lifetimeMs: 86_400_000 }
      const authority = await issueAuthority(validity)
      const { cert, key } = await issueLeaf(authority, ['127.0.0.1'], validity)
      const directory = mkdtempSync(join(tmpdir(), 'deputy-costliest-'))
      process.once('exit', () => rmSync(directory, { recursive: true }))
      const [certFile, keyFile] = [join(directory, 'tls.crt'), join(directory, 'tls.key')]
      writeFileSync(certFile, cert)
      writeFileSync(keyFile, key)
      const port = await freePort()
      const program = start(
        [
          service,
          `--kubeconfig=${cluster.kubeconfig}`,
          '--in-cluster=false',
          `--tls-cert=${certFile}`,
          `--tls-key=${keyFile}`,
          '--bind-address=127.0.0.1',
          `--port=${port}`,
          '--metrics-port=0',
        ],
        { AWS_EC2_METADATA_DISABLED: 'true' },
      )
      const options = { ca: authority.cert, maxSessionMemory: 2000 }
      const stage = {
        cluster,
        connect: (settings?: Settings, localAddress?: string) =>
          connect(`https://127.0.0.1:${port}`, { ...options, settings, localAddress } as SecureClientSessionOptions).on(
            'error',
            () => {},
          ),
        connectHttp1: () => connectTls({ host: '127.0.0.1', port, ca: authority.cert }).on('error', () => {}),
      }
      await program.until(
        'it served',
        () =>
          this.bystander(stage).then(
            () => true,
            () => false,
          ),
        60_000,
      )
      return stage
    },
    async bystander(stage) {
      // The server tells its clients apart by their addresses.
      const session = stage.connect(undefined, '127.0.0.2')
      const code = await post(session, path, reviewOf()).finally(() => session.destroy())
      if (code !== 200) throw new Error(`another tenant's review got ${code}`)
    },
    cases: casesFor(path, longReplyReview),
  }
}

export const podIdentity = webhookSuite(
  'pod-identity',
  '/mutate',
  reviewOf({ containers: Array.from({ length: 300 }, () => ({})) }),
)
export const appLabels = webhookSuite('app-labels', '/mutate')
