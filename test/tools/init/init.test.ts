import { execFile } from 'node:child_process'
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { extract } from 'tar'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { projectName } from '../../../src/tools/init/project.js'
import { buildPackage, ROOT } from '../../chart/build.js'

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
  const printedKinds = async () =>
    JSON.parse(await npm('run', '-s', 'manifests', '--', 'image')).items.map(({ kind }) => kind)
  return { stdout, npm, printedKinds }
}

test('with --webhook, the project passes under the RBAC that it prints', async () => {
  const { stdout, npm, printedKinds } = await generate('My Operator', '--webhook')
  expect(stdout).toContain('"my-operator"')
  expect(read('My Operator/src/controller.ts')).toContain("NAME = 'my-operator'")
  expect(read('My Operator/src/main.ts')).not.toContain('// webhook')
  expect(await npm('test')).toMatch(/pass 5\n.*fail 0\n/)
  const wanted = ['Deployment', 'PodDisruptionBudget', 'Service', 'ValidatingWebhookConfiguration']
  expect(await printedKinds()).toEqual(expect.arrayContaining(wanted))
}, 240_000)

test('without it, the tests catch a right too many and one too few, and npm run rbac mends both', async () => {
  const { npm, printedKinds } = await generate('plain')
  expect((await printedKinds()).join()).not.toMatch(/Webhook|Secret/)
  const generated = read('plain/rbac.json')
  const { clusterRules, rules } = JSON.parse(generated)
  const others = clusterRules.filter(({ resources }) => resources[0] !== 'events')
  const spare = { apiGroups: [''], resources: ['nodes'], verbs: ['get'] }
  writeFileSync(join(scratch, 'plain/rbac.json'), JSON.stringify({ clusterRules: [spare, ...others], rules }))
  const output = await npm('test')
  expect(output).toMatch(/pass 3\n.*fail 1\n/)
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
