import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { connect } from 'kube-deputy'
import { ConfigMap, CustomResourceDefinition, Deployment, ValidatingWebhookConfiguration } from 'kube-deputy/kinds'
import { eventually, install, startCluster, until } from 'kube-deputy/testing'
import { extract } from 'tar'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { parse, parseAllDocuments } from 'yaml'
import { freePort } from '../../../src/testing/control-plane/loopback.js'
import { projectName } from '../../../src/tools/init/project.js'
import { buildPackage, ROOT } from '../../chart/build.js'
import { helm } from '../../chart/helm.js'
import { fetchText } from '../../support/cluster.js'

// A new project has an admission policy, which the oldest supported Kubernetes lacks.
delete process.env.KUBE_DEPUTY_KUBERNETES

const run = promisify(execFile)
const scratch = mkdtempSync(join(tmpdir(), 'deputy-init-'))
const read = (...path) => readFileSync(join(scratch, ...path), 'utf8')
let init

beforeAll(async () => {
  const entryPoint = await buildPackage(join(scratch, 'package'))
  cpSync(join(ROOT, 'examples'), join(scratch, 'package/examples'), { recursive: true })
  symlinkSync(join(ROOT, 'node_modules'), join(scratch, 'node_modules'))
  init = (...args) => run(process.execPath, [entryPoint, 'init', ...args], { cwd: scratch })
})
afterAll(() => rmSync(scratch, { recursive: true, force: true }))

/** Makes a project, and gives it the copy of the library that it carries. scripts/check-package.ts runs npm install. */
async function generate(directory, ...flags) {
  const { stdout } = await init(directory, ...flags)
  const project = join(scratch, directory)
  const { dependencies } = JSON.parse(read(directory, 'package.json'))
  expect(dependencies['kube-deputy']).toMatch(/^file:vendor\/kube-deputy-[\d.]+\.tgz$/)
  const library = join(project, 'node_modules/kube-deputy')
  mkdirSync(library, { recursive: true })
  await extract({ file: join(project, dependencies['kube-deputy'].slice('file:'.length)), cwd: library, strip: 1 })
  const npm = async (...args) => (await run('npm', args, { cwd: project }).catch((failure) => failure)).stdout
  return { stdout, npm, project }
}

/** In a process group of its own, which is stopped as Ctrl-C would. */
function start(program, args, cwd, env) {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env }, detached: true })
  const closed = once(child, 'close')
  let output = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text))
  const stop = async () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid!, 'SIGINT')
    await closed
  }
  onTestFinished(stop)
  return { output: () => output, stop }
}

const kindsIn = (directory) => readdirSync(join(scratch, directory)).map((file) => parse(read(directory, file)).kind)

describe('with --webhook', () => {
  const NAME = 'my-operator'
  const Bundle = { apiVersion: 'example.com/v1', kind: 'Bundle' }
  let made
  beforeAll(async () => {
    made = await generate('My Operator', '--webhook')
  })

  test('the project passes under the RBAC that it writes', async () => {
    expect(made.stdout).toContain(`"${NAME}"`)
    expect(read('My Operator/src/controller.ts')).toContain(`NAME = '${NAME}'`)
    expect(read('My Operator/src/main.ts')).not.toContain('// webhook')
    expect(await made.npm('test')).toMatch(/pass 7\n.*fail 0\n/)
  }, 240_000)

  test('its chart and its kustomization install, and its one file is ready only while it can watch', async () => {
    const { npm, project } = made
    await npm('run', 'manifests', '--', 'example.com/image:1', '--helm')
    const wanted = ['Deployment', 'PodDisruptionBudget', 'Service', 'ValidatingWebhookConfiguration', 'Kustomization']
    expect(kindsIn('My Operator/deploy')).toEqual(expect.arrayContaining(wanted))
    const cluster = await startCluster()
    onTestFinished(() => cluster.stop())
    const { client, kubeconfig } = cluster

    const release = [NAME, '--namespace', 'elsewhere']
    const chart = [join(project, 'chart'), '--create-namespace', '--set', 'replicas=3']
    await helm(['install', ...release, ...chart], { kubeconfig })
    const { spec } = await client.get(Deployment, { namespace: 'elsewhere', name: NAME })
    const [container] = spec.template.spec.containers
    expect([spec.replicas, container.image]).toEqual([3, 'example.com/image:1'])

    // As the image runs it: alone, as the chart's account. It gets free ports for those of a pod.
    await npm('run', 'build')
    const alone = mkdtempSync(join(tmpdir(), 'deputy-image-'))
    onTestFinished(() => rmSync(alone, { recursive: true }))
    const port = await freePort()
    const bundle = read('My Operator/dist/main.mjs')
      .replace(`{ port: ${container.readinessProbe.httpGet.port} }`, `{ host: '127.0.0.1', port: ${port} }`)
      .replace('{ port: 8080 }', "{ host: '127.0.0.1', port: 0 }")
      .replace('{ shutdownDelayMs: 5e3 }', "{ host: '127.0.0.1', port: 0 }")
    writeFileSync(join(alone, 'main.mjs'), bundle)
    const account = await cluster.createAccount({ namespace: 'elsewhere', name: NAME })
    const program = start(process.execPath, ['main.mjs'], alone, { KUBECONFIG: account.kubeconfig })
    const answers = (status) =>
      eventually(async () => expect((await fetchText(port, '/readyz')).status, program.output()).toBe(status))
    await answers(200)
    const { webhooks } = await client.get(ValidatingWebhookConfiguration, { name: NAME })
    expect(webhooks[0].clientConfig).toMatchObject({
      service: { namespace: 'elsewhere' },
      caBundle: expect.any(String),
    })

    await helm(['uninstall', ...release], { kubeconfig })
    const crd = { name: 'bundles.example.com' }
    expect(await client.delete(CustomResourceDefinition, crd)).toBe(true)
    await answers(503)

    await eventually(async () => !(await client.get(CustomResourceDefinition, crd)))
    const args = ['--kubeconfig', kubeconfig, 'apply', '--server-side', '-k', 'deploy']
    await run(cluster.binaries.kubectl, args, { cwd: project })
    expect((await client.get(Deployment, { namespace: NAME, name: NAME })).spec.replicas).toBe(2)
  }, 240_000)

  test('npm run dev restarts on a save, keeps the cluster, and applies a changed CRD', async () => {
    const { project } = made
    const edit = (file, from, to) => writeFileSync(join(project, file), read('My Operator', file).replace(from, to))
    // Were it read, this kubeconfig would be an error.
    const dev = start('npm', ['run', 'dev'], project, { KUBECONFIG: join(project, 'example.yaml') })
    const patient = { timeoutMs: 90_000 }
    const [, kubeconfig] = await until(() => /KUBECONFIG='(.*)'/.exec(dev.output()), patient)
    const client = connect({ kubeconfig })
    onTestFinished(() => client.close())
    const example = parseAllDocuments(read('My Operator/example.yaml')).map((document) => document.toJS())
    for (const object of example) object.metadata.namespace = 'default'
    const key = { namespace: 'default', name: 'settings' }
    const reaches = (data) =>
      eventually(
        async () => expect((await client.get(ConfigMap, key))?.data, dev.output()).toMatchObject(data),
        patient,
      )
    await install(client, example)
    await reaches({ sky: 'blue' })

    edit('src/controller.ts', 'string> = {}', 'string> = { broken')
    await until(() => /ERROR: Expected/.test(dev.output()), patient)
    edit('src/bundle.ts', 'spec: z.object({', "spec: z.object({ colour: z.string().default('red'),")
    edit('src/controller.ts', '{ broken', '{ colour: spec.colour }')
    await reaches({ sky: 'blue', colour: 'red' })
    await until(() => client.patch(Bundle, key, { spec: { colour: 'green' } }), patient)
    await reaches({ colour: 'green' })

    await dev.stop()
    await eventually(() => !existsSync(kubeconfig))
  }, 240_000)

  test('npm run dev uses a real cluster by the name of its context, and puts only the CRD there', async () => {
    const cluster = await startCluster()
    onTestFinished(() => cluster.stop())
    const dev = start('npm', ['run', 'dev', '--', '--context', 'kube-deputy'], made.project, {
      KUBECONFIG: cluster.kubeconfig,
    })
    await until(() => dev.output().includes('"started"'), { timeoutMs: 90_000 })
    expect(await cluster.client.list(Bundle)).toEqual([])
    expect(await cluster.client.list(Deployment)).toEqual([])
    expect(await cluster.client.list(ValidatingWebhookConfiguration)).toEqual([])
  }, 240_000)
})

test('without it, the tests catch a right too many and one too few, and npm run rbac mends both', async () => {
  const { npm } = await generate('plain')
  await npm('run', 'manifests', '--', 'image')
  expect(existsSync(join(scratch, 'plain/chart'))).toBe(false)
  expect(kindsIn('plain/deploy').join()).not.toMatch(/Webhook|Secret/)
  const generated = read('plain/rbac.json')
  const { clusterRules, rules } = JSON.parse(generated)
  const others = clusterRules.filter(({ resources }) => resources[0] !== 'events')
  const spare = { apiGroups: [''], resources: ['nodes'], verbs: ['get'] }
  writeFileSync(join(scratch, 'plain/rbac.json'), JSON.stringify({ clusterRules: [spare, ...others], rules }))
  const output = await npm('test')
  expect(output).toMatch(/pass 5\n.*fail 1\n/)
  expect(output).toMatch(/\+ +'nodes'[^]*- +'events'/)
  await npm('run', 'rbac')
  expect(read('plain/rbac.json')).toBe(generated)
}, 240_000)

test('the built entry point loads no dependency but its queue, and shares its classes with the others', async () => {
  const alone = mkdtempSync(join(tmpdir(), 'deputy-alone-'))
  onTestFinished(() => rmSync(alone, { recursive: true }))
  for (const file of ['package.json', 'dist', 'node_modules/tinyqueue'])
    cpSync(join(scratch, 'package', file), join(alone, file), { recursive: true })
  const node = async (cwd, program) =>
    (await run(process.execPath, ['--input-type=module', '-e', program], { cwd })).stdout
  expect(await node(alone, `console.log(new (await import('kube-deputy')).ConfigError('').name)`)).toBe('ConfigError\n')
  const program = `import { TimeoutError } from 'kube-deputy'
    import { eventually } from 'kube-deputy/testing'
    await eventually(() => false, { timeoutMs: 1 }).catch((error) => console.log(error instanceof TimeoutError))`
  expect(await node(join(scratch, 'package'), program)).toBe('true\n')
})

test('--dependency takes the place of the copy, and other files stay', async () => {
  mkdirSync(join(scratch, 'cloned'))
  writeFileSync(join(scratch, 'cloned/LICENSE'), 'mine')
  await init('cloned', '--dependency', 'git+https://example.com/kube-deputy.git#v1')
  expect(JSON.parse(read('cloned/package.json')).dependencies['kube-deputy']).toBe(
    'git+https://example.com/kube-deputy.git#v1',
  )
  expect(readdirSync(join(scratch, 'cloned'))).not.toContain('vendor')
  expect([read('cloned/LICENSE'), read('cloned/.gitignore')]).toEqual(['mine', 'node_modules/\ndist/\n'])
})

test('it writes nothing where a file of its own exists', async () => {
  mkdirSync(join(scratch, 'used'))
  writeFileSync(join(scratch, 'used/README.md'), 'mine')
  const stderr = 'deputy: cannot write a project to used: it already has README.md; choose another directory\n'
  await expect(init('used')).rejects.toMatchObject({ code: 1, stderr })
  await expect(init('used/README.md')).rejects.toThrow(/deputy: cannot write a project to .*not a directory/)
  expect([readdirSync(join(scratch, 'used')), read('used/README.md')]).toEqual([['README.md'], 'mine'])
})

test.each([
  ["Zoë's $& controller!", 'zoe-s-controller'],
  ['控制器', 'controller'],
  ['3d', 'my-3d'],
  ['kube-deputy', 'my-kube-deputy'],
  [`${'a'.repeat(49)} b`, 'a'.repeat(49)],
])('the directory %s gives the name %s', (directory, name) => {
  expect(projectName(directory)).toBe(name)
})
