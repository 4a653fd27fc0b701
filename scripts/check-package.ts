// Installs the last commit as users do, from a tarball and from a git URL, outside the checkout, and uses it there.
import { execFile } from 'node:child_process'
import { copyFile, mkdir, mkdtemp, readdir, readFile, rm, symlink, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { build, type BuildOptions } from 'esbuild'
import { startCluster } from '../src/testing/index.js'

interface Manifest {
  readonly name: string
  readonly version: string
  readonly exports: Readonly<Record<string, unknown>>
  readonly peerDependencies: Readonly<Record<string, string>>
  readonly devDependencies: Readonly<Record<string, string>>
}

const checkout = fileURLToPath(new URL('..', import.meta.url))
const scratch = await mkdtemp(join(tmpdir(), 'deputy-package-'))
const TOOLS = join(checkout, 'node_modules')
const QUIET = ['--no-audit', '--no-fund', '--prefer-offline']

// `npm run` puts the checkout's own programs on PATH, where they would hide one that the package lacks.
const PATH = process.env.PATH?.split(delimiter).filter((path) => !path.includes('node_modules'))
const env = { ...process.env, PATH: PATH?.join(delimiter), npm_config_local_prefix: undefined }

const PROGRAM = `
import { type Client, createManager, defineResource } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { writeKustomization } from 'kube-deputy/packaging'
import { Quantity } from 'kube-deputy/schemas'
import { renderTemplate } from 'kube-deputy/template'
import { eventually, type TestCluster } from 'kube-deputy/testing'
import { z } from 'zod'

export const Note = defineResource({ group: 'example.com', version: 'v1', kind: 'Note', spec: z.object({ text: z.string(), size: Quantity }) })

export function wire({ client }: TestCluster): Client {
  createManager({ name: 'notes', client }).controller(Note, async (note, ctx) => {
    await ctx.as('writer').apply(ConfigMap, { metadata: { name: note.metadata.name }, data: { text: note.spec.text } })
    // @ts-expect-error Types that had decayed to any would let this pass.
    await ctx.apply(ConfigMap, { metadata: { name: 'wrong' }, data: { text: note.spec.text.length } })
  })
  return client
}

await writeKustomization('deploy', [Note.crd])
console.log(await eventually(() => renderTemplate('{{ .kind | upper }} {{ add 40 2 }}', ConfigMap)))
`
const COMPILER_OPTIONS = {
  module: 'nodenext',
  target: 'es2023',
  strict: true,
  exactOptionalPropertyTypes: true,
  declaration: true,
  skipLibCheck: false,
}
const MOST_INSTALLED_BYTES = 40e6
/** As the manual gives it. CommonJS dependencies need `require` for Node's own modules. */
const ESM_BANNER = "const require = process.getBuiltinModule('module').createRequire(import.meta.url);"

const UNUSED_KUBECONFIG = {
  'current-context': 'a',
  contexts: [{ name: 'a', context: { cluster: 'a' } }],
  clusters: [{ name: 'a', cluster: { server: 'https://127.0.0.1:1' } }],
}
const FAULTS: readonly [string, RegExp][] = [
  ['hides a dependency from bundlers', /\bcreateRequire\b|\b__require\(/],
  ["reaches into a dependency's files", /(from |import\(|require\()["'](@[\w-]+\/)?[\w-]+\/(lib|dist|build|src)\//],
  ['has a character outside ASCII, which doubles the memory that V8 keeps for its source', /\P{ASCII}/u],
]

function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  const started = performance.now()
  const step = `${cwd.replace(scratch, '.')}: ${program} ${args.join(' ').replaceAll(scratch, '.')}`
  return new Promise((resolve, reject) => {
    execFile(program, args, { cwd, env, timeout: 600_000, maxBuffer: 64 << 20 }, (error, stdout, stderr) => {
      console.log(
        `${error ? 'FAILED' : 'ok'} ${((performance.now() - started) / 1000).toFixed(1).padStart(5)} s  ${step}`,
      )
      if (error) reject(new Error(`${step}\n${stdout}${stderr}`, { cause: error }))
      else resolve(stdout)
    })
  })
}

function expectText(output: string, text: string): void {
  if (!output.includes(text)) throw new Error(`expected "${text}" in:\n${output}`)
}

/** `--no` keeps npx from fetching a namesake if the package has no such command. */
const npx = (cwd: string, ...args: string[]): Promise<string> => run(cwd, 'npx', '--no', '--', ...args)

async function emptyProject(title: string): Promise<string> {
  const directory = join(scratch, title)
  await mkdir(directory)
  await writeFile(join(directory, 'package.json'), JSON.stringify({ private: true, type: 'module' }))
  return directory
}

async function install(title: string, source: string, { devDependencies }: Manifest): Promise<string> {
  const directory = await emptyProject(title)
  await run(directory, 'npm', 'install', ...QUIET, source)
  const bytes = Number.parseInt(await run(directory, 'du', '-sk', 'node_modules')) * 1024
  console.log(`The install takes ${(bytes / 1e6).toFixed(1)} MB on disk.`)
  if (bytes >= MOST_INSTALLED_BYTES) throw new Error(`an install must take less than ${MOST_INSTALLED_BYTES} bytes`)
  await run(directory, 'npm', 'install', ...QUIET, `@types/node@${devDependencies['@types/node']}`)
  return directory
}

async function use(directory: string, { name, version, exports }: Manifest): Promise<void> {
  for (const path of Object.keys(exports)) if (!path.endsWith('.json')) expectText(PROGRAM, `'${name}${path.slice(1)}'`)
  await writeFile(join(directory, 'program.ts'), PROGRAM)
  const compilerOptions = { ...COMPILER_OPTIONS, types: ['node'] }
  await writeFile(join(directory, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['program.ts'] }))
  await run(directory, process.execPath, join(TOOLS, 'typescript/bin/tsc'))
  expectText(await run(directory, process.execPath, 'program.js'), 'CONFIGMAP 42')
  expectText(await readFile(join(directory, 'node_modules', name, 'charts', name, 'Chart.yaml'), 'utf8'), version)
  expectText(await readFile(join(directory, 'node_modules', name, 'docs/README.md'), 'utf8'), 'The manual')
  expectText(await npx(directory, 'deputy', 'dev', '--once'), 'Every result is right.')
}

async function installWithPnpm(tarball: string): Promise<void> {
  const directory = await emptyProject('pnpm')
  const flags = ['--strict-peer-dependencies', '--config.hoist=false', `--store-dir=${join(scratch, 'store')}`]
  await run(directory, 'npx', '--yes', 'pnpm@10', 'add', ...flags, tarball)
  expectText(await npx(directory, 'deputy', 'dev', '--once'), 'Every result is right.')
}

/** Runs a controller as one file, far from any node_modules. */
async function bundle(directory: string): Promise<void> {
  await copyFile(join(checkout, 'scripts/bundled-controller.js'), join(directory, 'controller.js'))
  const options: BuildOptions = {
    absWorkingDir: directory,
    entryPoints: ['controller.js'],
    bundle: true,
    platform: 'node',
  }
  await build({ ...options, outfile: join(scratch, 'controller.cjs') })
  await build({ ...options, outfile: join(scratch, 'controller.mjs'), format: 'esm', banner: { js: ESM_BANNER } })
  const cluster = await startCluster()
  try {
    for (const file of ['controller.cjs', 'controller.mjs']) {
      expectText(await run(scratch, process.execPath, file, cluster.kubeconfig, file.slice(-3)), 'The bundle works.')
    }
  } finally {
    await cluster.stop()
  }
}

async function checkFiles(directory: string, { name, peerDependencies }: Manifest): Promise<void> {
  const failure = (...args: string[]): Promise<string> => run(directory, 'sh', '-c', '! "$@" 2>&1', 'sh', ...args)
  const program = `(await import('${name}')).parseDuration('soon')`
  expectText(
    await failure(process.execPath, '--enable-source-maps', '--input-type=module', '-e', program),
    'src/core/duration.ts',
  )
  await writeFile(join(directory, 'kubeconfig'), JSON.stringify(UNUSED_KUBECONFIG))
  const tracing = [
    'env',
    'OTEL_TRACES_EXPORTER=otlp',
    'KUBECONFIG=kubeconfig',
    'node_modules/.bin/deputy',
    'pod-identity',
  ]
  expectText(
    await failure(...tracing),
    `"@opentelemetry/sdk-trace-node@${peerDependencies['@opentelemetry/sdk-trace-node']}"`,
  )

  const dist = join(directory, 'node_modules', name, 'dist')
  for (const file of (await readdir(dist, { recursive: true })).filter((path) => /\.c?js$/.test(path))) {
    // `deputy init` holds the banner as text, for the project that it writes.
    const code = (await readFile(join(dist, file), 'utf8')).replace(JSON.stringify(ESM_BANNER), '')
    const [fault] = FAULTS.find(([, sign]) => sign.test(code)) ?? []
    if (fault) throw new Error(`${file} ${fault}`)
  }
}

/** What the Dockerfile does after the build. */
async function pruneForImage(clone: string, { peerDependencies }: Manifest): Promise<void> {
  const directory = join(scratch, 'image')
  await run(scratch, 'git', 'clone', '--quiet', clone, directory)
  await run(directory, 'npm', 'ci', '--ignore-scripts', ...QUIET)
  await run(directory, process.execPath, 'scripts/prune-for-image.js')
  const imports = Object.keys(peerDependencies).map((name) => `import '${name}'`)
  await run(directory, process.execPath, '--input-type=module', '-e', imports.join('\n'))
  await run(directory, 'test', '!', '-e', 'node_modules/vitest')
}

async function startProject(directory: string): Promise<void> {
  // Beside the install, so that the project can borrow nothing from its node_modules.
  const project = `${directory}-project`
  await npx(directory, 'deputy', 'init', project)
  await run(project, 'npm', 'install', ...QUIET)
  expectText(await run(project, 'npm', 'test'), 'fail 0')
  await run(project, 'npm', 'run', 'build')
  await run(project, 'npm', 'run', 'manifests', '--', 'example.com/image')
  expectText(await readFile(join(project, 'deploy/kustomization.yaml'), 'utf8'), 'deployment-')
}

/** Lets every branch end before the first failure is thrown, so that none is left running. */
async function all(...branches: Promise<void>[]): Promise<void> {
  await Promise.allSettled(branches)
  await Promise.all(branches)
}

try {
  const clone = join(scratch, 'clone')
  await run(scratch, 'git', 'clone', '--quiet', checkout, clone)
  const manifest = JSON.parse(await readFile(join(clone, 'package.json'), 'utf8')) as Manifest

  const fromTarball = async (): Promise<void> => {
    await symlink(TOOLS, join(clone, 'node_modules'))
    await run(clone, 'npm', 'pack', '--pack-destination', scratch)
    const tarball = join(scratch, `${manifest.name}-${manifest.version}.tgz`)
    const directory = await install('tarball', tarball, manifest)
    await all(checkFiles(directory, manifest), bundle(directory), installWithPnpm(tarball))
    await all(use(directory, manifest), startProject(directory))
  }
  const fromGit = async (): Promise<void> => {
    await use(await install('git', `git+${pathToFileURL(clone).href}`, manifest), manifest)
    await pruneForImage(clone, manifest)
  }
  await all(fromTarball(), fromGit())
  console.log('The package works from a tarball and from a git URL.')
} finally {
  await rm(scratch, { recursive: true, force: true })
}
