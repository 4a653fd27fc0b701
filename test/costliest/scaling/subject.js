// node subject.js KUBECONFIG WORK SIZE: does one piece of work with the built package, and prints what that cost.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { connect, createManager } from 'kube-deputy'
import { ConfigMap, Deployment } from 'kube-deputy/kinds'

const [kubeconfig, work, text] = process.argv.slice(2)
const size = Number(text)
const namespace = 'default'
const times = (make) => Array.from({ length: size }, (_, at) => make(at))
const client = connect({ kubeconfig })

/** Resolves once `count` labelled ConfigMaps have been reconciled. */
async function reconcile(count, each, options = {}) {
  const manager = createManager({ name: 'scaling', client, ...options })
  const done = new Set()
  const finished = new Promise((resolve, reject) => {
    const run = async (object, ctx) => {
      await Promise.resolve(each(object, ctx)).catch(reject)
      if (done.add(object.metadata.uid).size === count) resolve()
    }
    manager.controller(manager.cache.informer(ConfigMap, { labels: { work } }), run)
  })
  await manager.start()
  await finished
}

/** Creates the object, finds it unchanged, and changes it. */
const applyThrice = (kind, draftOf, options) =>
  reconcile(1, async (_, ctx) => {
    for (const value of ['a', 'a', 'b'])
      await ctx.apply(kind, { metadata: { namespace, name: `size-${size}` }, ...draftOf(value) }, options)
  })

function deployment(env) {
  const labels = { app: 'a' }
  const spec = { containers: [{ name: 'a', image: 'a', env }] }
  return { spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } } }
}

const variables = (value) => deployment(times((at) => ({ name: `V${at}`, value })))
const shared = { namespace, name: 'shared' }

const WORK = {
  items: () => applyThrice(Deployment, variables),
  repeats: () => applyThrice(Deployment, (value) => deployment(times((at) => ({ name: `V${at >> 1}`, value })))),
  'kept-items': () =>
    applyThrice(Deployment, variables, {
      createOnly: times((at) => `/spec/template/spec/containers/0/env/${at}/value`),
    }),
  fields: () => applyThrice(ConfigMap, (value) => ({ data: Object.fromEntries(times((at) => [`k${at}`, value])) })),
  'kept-fields': () =>
    applyThrice(ConfigMap, (value) => ({ data: Object.fromEntries(times((at) => [`k${at}`, value])) }), {
      createOnly: times((at) => `/data/k${at}`).slice(1),
    }),
  objects: () => reconcile(size, async (_, ctx) => assert.ok(await ctx.get(ConfigMap, shared))),
  namespaces: () => reconcile(size, () => {}, { namespaceSelector: { work } }),
  accounts: () => reconcile(size, ({ metadata }, ctx) => ctx.as(metadata.name).get(ConfigMap, shared)),
  kinds: () =>
    reconcile(size, ({ data }, ctx) => ctx.list({ apiVersion: 'example.com/v1', kind: data.kind }, { namespace })),
  clusters() {
    const file = readFileSync(kubeconfig, 'utf8')
    return reconcile(size, async ({ metadata }, ctx) =>
      assert.ok(await ctx.cluster({ kubeconfig: `# ${metadata.name}\n${file}` }).get(ConfigMap, shared)),
    )
  },
}

function cpuMs() {
  const { user, system } = process.cpuUsage()
  return (user + system) / 1000
}

// The lesser of two clocks: a busy machine stretches the one, and other threads add to the other.
let tick = { wall: performance.now(), cpu: cpuMs() }
let blockedMs = 0
function look() {
  const last = tick
  tick = { wall: performance.now(), cpu: cpuMs() }
  blockedMs = Math.max(blockedMs, Math.min(tick.wall - last.wall, tick.cpu - last.cpu))
}
setInterval(look, 20)

const before = cpuMs()
await WORK[work]()
look()
console.log(JSON.stringify({ cpuMs: cpuMs() - before, blockedMs }))
process.exit()
