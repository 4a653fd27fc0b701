// For check-package.ts: a controller that reaches every library which the package loads lazily.
import assert from 'node:assert/strict'
import { trace } from '@opentelemetry/api'
import { connect, createManager } from 'kube-deputy'
import { ConfigMap, Namespace } from 'kube-deputy/kinds'
import { renderTemplate } from 'kube-deputy/template'

const [kubeconfig, namespace] = process.argv.slice(2)
const TEMPLATE = '{{ regexFind "b+" "abbc" }} {{ bcrypt "x" | trunc 4 }} {{ (genCA "ca" 1).Cert | trunc 10 }}'

async function main() {
  let spans = 0
  const tracer = trace.getTracerProvider().getDelegate().getTracer('none')
  trace.setGlobalTracerProvider({ getTracer: () => (spans++, tracer) })

  const client = connect({ kubeconfig })
  await client.create(Namespace, { metadata: { name: namespace } })
  await client.create(ConfigMap, { metadata: { name: 'a', namespace } })
  const manager = createManager({ name: 'bundled', client, namespaces: [namespace] })
  const rendered = new Promise((resolve) => {
    manager.controller(ConfigMap, (_, ctx) => {
      ctx.log.info({}, 'running')
      resolve(renderTemplate(TEMPLATE, {}))
    })
  })
  await manager.start()
  assert.equal(await rendered, 'bb $2a$ -----BEGIN')
  assert.ok(spans > 0)
  await manager.stop()
  client.close()
  console.log('The bundle works.')
}

void main()
