// The given cluster, with as much of a TestCluster as the tests' shared helpers need.
import { execFile } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { connect } from 'kube-deputy'
import { ConfigMap, Namespace, Node, Pod, ServiceAccount } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { afterAll, beforeAll, expect } from 'vitest'
import { parse, stringify } from 'yaml'
import { install } from '../../../src/resource/install.js'
import { createAccount } from '../../../src/testing/accounts.js'
import { ROOT } from '../../chart/build.js'

const CustomResourceDefinition = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' }
const ADMISSION_KINDS = [
  'MutatingWebhookConfiguration',
  'ValidatingWebhookConfiguration',
  'ValidatingAdmissionPolicyBinding',
  'ValidatingAdmissionPolicy',
].map((kind) => ({ apiVersion: 'admissionregistration.k8s.io/v1', kind }))
const ROLE_KINDS = ['ClusterRoleBinding', 'ClusterRole'].map((kind) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind,
}))
const MARK = { namespace: 'kube-system', name: 'kube-deputy-throwaway' }

export const kubeconfig = process.env.KUBE_DEPUTY_THROWAWAY_KUBECONFIG
if (!kubeconfig) throw new Error('set KUBE_DEPUTY_THROWAWAY_KUBECONFIG, or use npm run test:node')
export const client = connect({ kubeconfig })
export const scratch = mkdtempSync(join(tmpdir(), 'deputy-node-test-'))
const clients = [client]

export function clientWith(token) {
  const config = parse(readFileSync(kubeconfig, 'utf8'))
  const path = join(scratch, `kubeconfig-${clients.length}`)
  writeFileSync(path, stringify({ ...config, users: config.users.map(({ name }) => ({ name, user: { token } })) }))
  clients.push(connect({ kubeconfig: path }))
  return clients.at(-1)
}

export const cluster = {
  client,
  kubeconfig,
  async createNamespace(name = `test-${randomBytes(5).toString('hex')}`, labels = {}) {
    await client.create(Namespace, { metadata: { name, labels } })
    // No pod is admitted before its account exists.
    await eventually(async () =>
      expect(await client.get(ServiceAccount, { namespace: name, name: 'default' })).toBeDefined(),
    )
    return name
  },
  async createAccount(options) {
    const account = await createAccount(client, options)
    return { ...account, client: clientWith(account.token) }
  },
  install: (...items) => install(client, items),
}

export const RESTRICTED = Object.fromEntries(
  ['enforce', 'warn'].map((how) => [`pod-security.kubernetes.io/${how}`, 'restricted']),
)

/** Runs a program that reaches no other cluster, and resolves to its standard output. */
export function run(program, args, { input = '', cwd = ROOT, env = {} } = {}): Promise<string> {
  const options = { cwd, env: { ...process.env, ...env, KUBECONFIG: kubeconfig }, maxBuffer: 64 << 20 }
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, options, (error, stdout, stderr) =>
      error ? reject(new Error(`${program} ${args.join(' ')}: ${stderr}${stdout}`)) : resolve(stdout),
    )
    child.stdin.on('error', () => {}).end(input)
  })
}

export const kubectl = (args, input?) => run('kubectl', [`--cache-dir=${join(scratch, 'kubectl')}`, ...args], { input })
export const deputy = (...args) => run(process.execPath, ['dist/cli/main.js', ...args])

const addedNamespaces = async () =>
  (await client.list(Namespace)).filter(({ metadata }) => !/^(default|kube-.*|local-path-storage)$/.test(metadata.name))

async function claim() {
  if (await client.get(ConfigMap, MARK)) return
  const found = [...(await addedNamespaces()), ...(await client.list(CustomResourceDefinition))]
  if (found.length > 0) {
    const names = found.map(({ metadata }) => metadata.name).join(', ')
    throw new Error(`these tests erase the cluster, so it must be a new one, but it has ${names}`)
  }
  await client.create(ConfigMap, { metadata: MARK })
}

export async function erase() {
  for (const kind of ADMISSION_KINDS)
    for (const { metadata } of await client.list(kind)) await client.delete(kind, metadata)
  for (const kind of ROLE_KINDS) {
    const labels = 'app.kubernetes.io/name=kube-deputy'
    for (const { metadata } of await client.list(kind, { labels })) await client.delete(kind, metadata)
  }
  for (const { metadata } of await addedNamespaces()) {
    await client.delete(Namespace, metadata)
    for (const pod of await client.list(Pod, { namespace: metadata.name }))
      await client.delete(Pod, pod.metadata, { gracePeriodSeconds: 1 })
  }
  await eventually(async () => {
    const definitions = await client.list(CustomResourceDefinition)
    const kinds = definitions.map(({ spec, status }) => ({
      apiVersion: `${spec.group}/${status.storedVersions.at(-1)}`,
      kind: spec.names.kind,
    }))
    for (const kind of [...kinds, Pod]) {
      for (const { metadata } of await client.list(kind, { metadataOnly: true })) {
        if (metadata.finalizers) await client.patch(kind, metadata, { metadata: { finalizers: null } })
      }
    }
    expect(await addedNamespaces()).toEqual([])
    for (const { metadata } of definitions) await client.delete(CustomResourceDefinition, metadata)
    expect(definitions.map(({ metadata }) => metadata.name)).toEqual([])
  })
}

/** Each file starts from an empty cluster, and leaves what it made, for whoever looks into a failure. */
export function useEmptyCluster() {
  beforeAll(async () => {
    await claim()
    await setSchedulable(true)
    await erase()
  })
  afterAll(() => {
    for (const each of clients) each.close()
    rmSync(scratch, { recursive: true })
  })
}

export async function setSchedulable(isSchedulable) {
  for (const { metadata } of await client.list(Node))
    await client.patch(Node, metadata, { spec: { unschedulable: !isSchedulable } })
}
