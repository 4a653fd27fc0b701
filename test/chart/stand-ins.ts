// What the test cluster lacks: a kubelet, a network for Services, cert-manager and the Prometheus operator.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, writeFileSync } from 'node:fs'
import http from 'node:http'
import https from 'node:https'
import { join } from 'node:path'
import {
  ConfigMap,
  MutatingWebhookConfiguration,
  Secret,
  Service,
  ServiceAccount,
  ValidatingWebhookConfiguration,
} from 'kube-deputy/kinds'
import { issueAuthority, issueLeaf } from '../../src/webhook/certificates/issue.js'
import { freePort } from '../../src/testing/control-plane/loopback.js'
import { writeKubeconfig } from '../../src/testing/kubeconfig.js'

const base64 = (text) => Buffer.from(text).toString('base64')

export const addOnCrds = [
  ['cert-manager.io', 'Certificate'],
  ['cert-manager.io', 'Issuer'],
  ['monitoring.coreos.com', 'ServiceMonitor'],
  ['monitoring.coreos.com', 'PrometheusRule'],
].map(([group, kind]) => {
  const plural = `${kind.toLowerCase()}s`
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } }
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  }
})

export async function freePorts(count) {
  const ports = new Set()
  while (ports.size < count) ports.add(await freePort())
  return [...ports]
}

/** The API server then dials loopback, and still checks the certificate against the Service's name. */
export async function routeServicesToLoopback(client, namespace) {
  for (const { metadata } of await client.list(Service, { namespace })) {
    await client.patch(Service, metadata, { spec: { type: 'ExternalName', externalName: '127.0.0.1' } })
  }
}

/** Issues each Certificate for its names, and injects the CA where an annotation asks for it. */
export async function playCertManager(client, namespace) {
  const validity = { now: Date.now(), lifetimeMs: 86_400_000 }
  const authority = await issueAuthority(validity)
  const certificates = await client.list({ apiVersion: 'cert-manager.io/v1', kind: 'Certificate' }, { namespace })
  for (const { metadata, spec } of certificates.filter((certificate) => !certificate.spec.isCA)) {
    const { cert, key } = await issueLeaf(authority, spec.dnsNames, validity)
    const data = { 'tls.crt': base64(cert), 'tls.key': base64(key), 'ca.crt': base64(authority.cert) }
    await client.create(Secret, { metadata: { namespace, name: spec.secretName }, data })
    for (const kind of [MutatingWebhookConfiguration, ValidatingWebhookConfiguration]) {
      for (const found of await client.list(kind)) {
        if (found.metadata.annotations?.['cert-manager.io/inject-ca-from'] !== `${namespace}/${metadata.name}`) continue
        const webhooks = found.webhooks.map(({ name }) => ({ name, clientConfig: { caBundle: data['ca.crt'] } }))
        await client.patch(kind, found.metadata, { webhooks }, { type: 'strategic' })
      }
    }
  }
}

async function volumeFiles(client, namespace, { secret, configMap }) {
  if (configMap) return Object.entries((await client.get(ConfigMap, { namespace, name: configMap.name })).data)
  if (!secret) return []
  const { data } = await client.get(Secret, { namespace, name: secret.secretName })
  return Object.entries(data).map(([name, value]) => [name, Buffer.from(value, 'base64')])
}

/**
 * Runs a Deployment's container as a process, with its arguments, its variables and its account's token. Its volumes
 * are written under `directory`, and paths into them move there too.
 */
export async function runContainer(cluster, entryPoint, { metadata, spec }, directory) {
  const { client } = cluster
  const { namespace } = metadata
  const { serviceAccountName, volumes = [], containers } = spec.template.spec
  const [{ args, env = [], volumeMounts = [], ports, ...container }] = containers
  mkdirSync(directory, { recursive: true })
  for (const { name, mountPath } of volumeMounts) {
    mkdirSync(join(directory, mountPath), { recursive: true })
    const volume = volumes.find((candidate) => candidate.name === name)
    for (const [file, contents] of await volumeFiles(client, namespace, volume)) {
      writeFileSync(join(directory, mountPath, file), contents)
    }
  }
  const moved = (text) =>
    volumeMounts.reduce((all, { mountPath }) => all.replace(mountPath, directory + mountPath), text)

  const account = { namespace, name: serviceAccountName }
  const request = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: {} }
  const { status } = await client.createSubresource(ServiceAccount, account, 'token', request)
  const KUBECONFIG = join(directory, 'kubeconfig')
  writeKubeconfig(KUBECONFIG, { url: cluster.url, ca: cluster.ca, token: status.token, namespace })

  const child = spawn(process.execPath, [entryPoint, ...args.map(moved)], {
    cwd: directory,
    env: { KUBECONFIG, ...Object.fromEntries(env.map(({ name, value = '' }) => [name, moved(value)])) },
    stdio: ['ignore', 'ignore', 'pipe'],
  })
  let log = ''
  child.stderr.setEncoding('utf8').on('data', (text) => (log += text))
  const exited = once(child, 'exit')

  async function get({ port, path, scheme = 'HTTP', headers = {} }) {
    if (child.exitCode !== null) throw new Error(`${metadata.name} has exited: ${log}`)
    const { containerPort } = ports.find(({ name }) => name === port)
    // The kubelet does not verify certificates either.
    const options = { host: '127.0.0.1', port: containerPort, path, headers, agent: false, rejectUnauthorized: false }
    const [response] = await once((scheme === 'HTTPS' ? https : http).get(options), 'response')
    const body = Buffer.concat(await response.toArray()).toString()
    if (response.statusCode !== 200) throw new Error(`${metadata.name}${path}: ${response.statusCode} ${body}\n${log}`)
    return body
  }

  return {
    name: metadata.name,
    username: `system:serviceaccount:${namespace}:${serviceAccountName}`,
    probe: () => Promise.all(['startup', 'liveness', 'readiness'].map((key) => get(container[`${key}Probe`].httpGet))),
    /** Scrapes it as its ServiceMonitor says, with a token of the account that the monitor's Secret is for. */
    async metrics({ anonymous = false } = {}) {
      const monitor = await client.get({ apiVersion: 'monitoring.coreos.com/v1', kind: 'ServiceMonitor' }, metadata)
      const [{ port, path, scheme = 'http', authorization }] = monitor.spec.endpoints
      const headers = {}
      if (authorization && !anonymous) {
        const secret = await client.get(Secret, { namespace, name: authorization.credentials.name })
        const reader = { namespace, name: secret.metadata.annotations['kubernetes.io/service-account.name'] }
        headers.authorization = `Bearer ${(await client.createSubresource(ServiceAccount, reader, 'token', request)).status.token}`
      }
      return get({ port, path, scheme: scheme.toUpperCase(), headers })
    },
    kubeconfig: KUBECONFIG,
    log: () => log,
    /** Resolves to the exit code. */
    async stop(signal = 'SIGTERM') {
      child.kill(signal)
      return (await exited)[0]
    },
  }
}
