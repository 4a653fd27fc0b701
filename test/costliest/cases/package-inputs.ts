import { createHash, randomBytes } from 'node:crypto'
import { gzipSync } from 'node:zlib'
import type { Client, Kind, KubeObject } from 'kube-deputy'
import { ConfigMap, Deployment } from 'kube-deputy/kinds'
import { Header, Pax } from 'tar'
import { marked, IDENTITY_ANNOTATION, identityOf, ownerFor } from '../../../src/services/packages/deploy/ownership.js'
import { App, Package } from '../../../src/services/packages/kinds.js'
import { LIMITS } from '../../../src/services/packages/limits.js'
import type { Manifest } from '../../../src/services/packages/render/manifests.js'
import { inParallel } from '../../../bench/harness/work.js'
import { answeredWith } from './remote-server.js'

/** Serves a body on loopback under a path, and gives its URL. */
export type Publish = (path: string, body: Buffer | string) => string

export interface Input {
  readonly spec: (publish: Publish) => object
  /** Fills a namespace before its App, `costly`, is made. Resolves to the function that empties it again. */
  readonly prepare?: (client: Client, namespace: string) => Promise<() => Promise<unknown>>
  /** Its objects have a field that the server does not know. */
  readonly dropsUnknownFields?: boolean
  /** What its status must say. Default: success. */
  readonly expected?: RegExp
  /** One for each namespace. Default: as many as the service has workers. */
  readonly apps?: number
}

const MIB = 2 ** 20
/** 2048, 1024 or 512. The titles give the sizes for 2048; in a smaller pod the inputs shrink as the limits do. */
export const MEMORY_MIB = Number(process.env.PACKAGES_MEMORY_MIB ?? 2048)
const SHARE = MEMORY_MIB / 2048
const FILE_SHARE = Math.min(2 * SHARE, 1)
const times = <T>(length: number, make: (index: number) => T): T[] => Array.from({ length }, (_, index) => make(index))
const configMap = (name: string, rest = ''): string =>
  `---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n${rest}\n`
const inline = (text: string): object => ({ fetch: [{ inline: { paths: { 'a.yaml': text } } }] })
const http = (publish: Publish, path: string, body: Buffer | string): object => ({
  fetch: [{ http: { url: publish(path, body) } }],
})
const withKbld = { template: [{ ytt: {} }, { kbld: {} }] }
/** The output is rendered, planned and kept, and nothing is sent to the server, which would refuse it. */
const undeployed = { deploy: [{ kapp: { rawOptions: ['--diff-run'] } }] }
const KEPT_OR_REFUSED = /succeeded|would take more than/

/** Makes something large only when its case runs, and only once. */
function lazily<T>(make: () => T): () => T {
  let made: T | undefined
  return () => (made ??= make())
}

function tarOf(files: readonly (readonly [string, Buffer | string])[]): Buffer {
  const blocks = files.flatMap(([path, text]) => {
    const content = Buffer.from(text)
    const header = new Header({ path: 'named-above', type: 'File', mode: 0o644, size: content.length })
    header.encode()
    return [new Pax({ path }).encode(), header.block ?? Buffer.alloc(0), content, Buffer.alloc(-content.length & 511)]
  })
  return Buffer.concat([...blocks, Buffer.alloc(1024)])
}

const digestOf = (body: Buffer | string): string => `sha256:${createHash('sha256').update(body).digest('hex')}`

function manifestOf(publish: Publish, name: string, manifest: string): object {
  const { host } = new URL(publish(`v2/${name}/manifests/${digestOf(manifest)}`, manifest))
  return { fetch: [{ image: { url: `${host}/${name}@${digestOf(manifest)}` } }] }
}

function image(publish: Publish, name: string, layers: readonly Buffer[]): object {
  for (const layer of layers) publish(`v2/${name}/blobs/${digestOf(layer)}`, layer)
  return manifestOf(
    publish,
    name,
    JSON.stringify({ layers: layers.map((layer) => ({ mediaType: 'tar', digest: digestOf(layer) })) }),
  )
}

const fullArchive = lazily(() =>
  gzipSync(
    tarOf([
      ['a.yaml', configMap('a')],
      ['noise', randomBytes(63 * MIB * FILE_SHARE)],
      ['zeros', Buffer.alloc(64 * MIB * FILE_SHARE)],
    ]),
    { level: 1 },
  ),
)
const deepLayers = lazily(() => [
  gzipSync(
    tarOf([
      ['a.yaml', configMap('a')],
      ...times(LIMITS.files - LIMITS.layers, (i) => [`${'d/'.repeat(500)}${i}`, ''] as const),
    ]),
  ),
  ...times(LIMITS.layers - 1, (i) => tarOf([[`layer-${i}`, '']])),
])
const denseDocuments = (item: string, perDocument: number, documents: number): string =>
  times(documents, (i) => configMap(`c${i}`, `x: [${`${item},`.repeat(perDocument)}]`)).join('')

/** About 800 kB of YAML in 13,000 lines, like the largest of the Prometheus operator. */
function largeDefinition(plural: string): string {
  const field = (name: string, indent: string): string =>
    `${indent}${name}:\n${indent}  description: |-\n${indent}    ${'It says what this field means. '.repeat(4)}\n${indent}  type: string\n`
  const part = (i: number): string =>
    `          part${i}:\n            type: object\n            properties:\n${times(32, (n) => field(`field${n}`, ' '.repeat(14))).join('')}`
  return `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ${plural}.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: ${plural}, kind: K${plural}}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
${times(100, part).join('')}`
}

const kappConfig = (fields: object): string =>
  `---\n${JSON.stringify({ apiVersion: 'kapp.k14s.io/v1alpha1', kind: 'Config', ...fields })}\n`
const mostObjects = (): string => times(LIMITS.objects - 1, (i) => configMap(`c${i}`)).join('')
const everything = [{ allMatcher: {} }]

const stored =
  (
    kind: Kind<KubeObject>,
    count: number,
    make: (index: number, namespace: string) => { metadata: { name: string } },
  ): Input['prepare'] =>
  async (client, namespace) => {
    const keys: { namespace: string; name: string }[] = []
    await inParallel(
      count,
      async (index) => {
        const object = make(index, namespace)
        keys.push({ namespace, name: object.metadata.name })
        await client.create(kind, { ...object, metadata: { ...object.metadata, namespace } })
      },
      2,
    )
    return () => inParallel(count, (index) => client.delete(kind, keys[index]!), 2)
  }

/** It passes for an object that the App deployed, and so is found by its label. */
function asDeployed(manifest: Manifest, namespace: string): Manifest {
  const { name } = manifest.metadata
  const annotations = { [IDENTITY_ANNOTATION]: identityOf({ ...manifest, namespace, name }) }
  return marked({ ...manifest, metadata: { name, annotations } }, namespace, ownerFor({ namespace, name: 'costly' }))
}

const leftoverOf = (index: number, namespace: string): Manifest =>
  asDeployed(
    { ...ConfigMap, metadata: { name: `leftover-${index}` }, data: { a: `${index}`.padEnd(1e6, 'a') } },
    namespace,
  )

/** It is updated with its variables in the opposite order, and a rebase rule keeps the value of each. */
function rebasedVariables(count: number): Input {
  const env = times(count, (i) => ({ name: `V${i}`, value: 'a' }))
  const labels = { app: 'a' }
  const deployment = (variables: object[]): Manifest => ({
    ...Deployment,
    metadata: { name: 'a' },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: 'a', image: 'a', env: variables }] } },
    },
  })
  const path = ['spec', 'template', 'spec', 'containers', { allIndexes: true }, 'env', { allIndexes: true }, 'value']
  const rebaseRules = [{ path, type: 'copy', sources: ['existing'], resourceMatchers: everything }]
  return {
    apps: 1,
    prepare: stored(Deployment, 1, (_, namespace) => asDeployed(deployment(env), namespace)),
    spec: () => ({
      ...inline(`${JSON.stringify(deployment(env.toReversed()))}\n${kappConfig({ rebaseRules })}`),
      deploy: [{ kapp: { rawOptions: ['--wait=false'] } }],
    }),
  }
}

const REFUSED = /would take more than/
const longInline = (): object => inline(configMap('a', `# ${'a'.repeat(1.4e6)}`))

export const INPUTS: Readonly<Record<string, Input>> = {
  'an ordinary App of 2,000 objects': {
    apps: 1,
    spec: (publish) => ({
      ...http(publish, 'many.yaml', times(2000, (i) => configMap(`c${i}`, `data: {a: ${'x'.repeat(1000)}}`)).join('')),
      ...withKbld,
    }),
  },
  'ten ordinary CRDs of 800 kB': {
    apps: 1,
    spec: (publish) => ({
      ...http(publish, 'crds.yaml', times(10, (i) => largeDefinition(`large${i}s`)).join('')),
      ...withKbld,
    }),
  },
  'a Deployment with 3,000 variables': rebasedVariables(3000),
  '400 objects of 1 MB with the label of an App': {
    apps: 1,
    prepare: stored(ConfigMap, 400, leftoverOf),
    spec: () => inline(configMap('a')),
  },
  '420 Packages of 1 MB': {
    apps: 1,
    prepare: stored(Package, 420 * SHARE, (i) => ({
      metadata: { name: `shop.example.com.1.0.${i}` },
      spec: {
        refName: 'shop.example.com',
        version: `1.0.${i}`,
        template: { spec: {} },
        releaseNotes: `${i}`.padEnd(1e6, 'a'),
      },
    })),
    spec: longInline,
    expected: REFUSED,
  },
  'Apps of 1 MB of empty objects in two namespaces': {
    apps: 2,
    prepare: stored(App, 12 * SHARE, (i) => ({
      metadata: { name: `dense-${i}` },
      spec: { paused: true, deploy: [{ [`list${i}`]: times(333_000, () => ({})) }] },
    })),
    spec: () => ({ ...inline(configMap('a')), deploy: [{ list: times(333_000, () => ({})) }] }),
    expected: REFUSED,
  },
  'a cluster that answers with 90 MB of empty objects': answeredWith(
    () => `[${'{},'.repeat(30e6)}{}]`,
    /limit of \d+ MiB|replies that are under way|not answered/,
  ),
  'a cluster that answers with the most empty objects': answeredWith(
    () => `[${'{},'.repeat(1_280_000 * SHARE)}{}]`,
    /not from a Kubernetes|check the address|replies that are under way|not answered/,
  ),
  'an inline megabyte of [1,1,1]': {
    spec: () => inline(denseDocuments('1', 500_000, 1)),
    expected: /limit of \d+ tokens/,
  },
  'documents with the most tokens and values': {
    dropsUnknownFields: true,
    // They take turns, and this one's is long.
    apps: 1,
    spec: (publish) => ({
      ...http(publish, 'dense.yaml', denseDocuments('{}', Math.min(166_000, 264_000 * SHARE), SHARE < 1 ? 7 : 12)),
      ...withKbld,
      ...undeployed,
    }),
    expected: KEPT_OR_REFUSED,
  },
  'the most values by aliases': {
    dropsUnknownFields: true,
    spec: () => ({
      ...inline(
        configMap('a', `x: [&a0 {}, ${times(18 + Math.log2(SHARE), (i) => `&a${i + 1} [*a${i}, *a${i}]`).join()}]`),
      ),
      ...withKbld,
      ...undeployed,
    }),
  },
  '32 MiB of output in 16 namespaces': {
    apps: 16,
    spec: (publish) => ({
      ...http(
        publish,
        'long.yaml',
        times(4 * SHARE, (i) => configMap(`c${i}`, `data: {a: ${'x'.repeat(7.9 * MIB)}}`)).join(''),
      ),
      ...withKbld,
      ...undeployed,
    }),
    expected: KEPT_OR_REFUSED,
  },
  'a download of 64 MiB that unpacks to 128 MiB': { spec: (publish) => http(publish, 'full.tgz', fullArchive()) },
  'an image of 64 MiB that unpacks to 128 MiB': { spec: (publish) => image(publish, 'full', [fullArchive()]) },
  '128 layers over 20,000 files with the longest paths': { spec: (publish) => image(publish, 'deep', deepLayers()) },
  'a registry reply of 4 MiB of faults': {
    spec: (publish) => manifestOf(publish, 'faults', `{"layers":[${'{},'.repeat(1.3 * MIB)}{}]}`),
    expected: /limit of 100000 values/,
  },
  'a chart index with the most values': {
    spec(publish) {
      const index = `{"entries":{"other":[${'{"a":"0123456789012345678901234567890"},'.repeat((LIMITS.indexValues * SHARE) / 2 - 10)}{}]}}`
      const url = publish('charts/index.yaml', index).replace('/index.yaml', '')
      return { fetch: [{ helmChart: { name: 'shop', repository: { url } } }] }
    },
    expected: /has no chart "shop"/,
  },
  'a chart that takes all of its memory': {
    spec: () => ({
      fetch: [
        {
          inline: {
            paths: {
              'Chart.yaml': '{apiVersion: v2, name: a, version: 1.0.0}',
              'templates/a.yaml': '{{ $l := list }}{{ range until 9999 }}{{ $l = append $l (until 999999) }}{{ end }}',
            },
          },
        },
      ],
      template: [{ helmTemplate: {} }],
    }),
    expected: /limit of \d+ MiB of memory/,
  },
  '5,000 objects with the most change rules, all in cycles': {
    spec: (publish) => ({
      ...http(
        publish,
        'rules.yaml',
        mostObjects() +
          kappConfig({
            changeGroupBindings: ['all', '{name}'].map((name) => ({ name, resourceMatchers: everything })),
            changeRuleBindings: [
              {
                rules: times(12, (i) => `upsert ${i % 2 ? 'after' : 'before'} upserting ${i < 2 ? 'all' : '{name}'}`),
                ignoreIfCyclical: true,
                resourceMatchers: everything,
              },
            ],
          }),
      ),
      ...undeployed,
    }),
  },
  '5,000 objects under the largest kapp Config': {
    spec: (publish) => ({
      ...http(
        publish,
        'config.yaml',
        mostObjects() +
          kappConfig({
            waitRules: [
              { resourceMatchers: times(LIMITS.matchers, () => ({ emptyFieldMatcher: { path: ['kind'] } })) },
            ],
          }),
      ),
      ...undeployed,
    }),
  },
}
