// Installs the last commit as users do, from a tarball and from a git URL, outside the checkout, and uses it there.
import { execFile } from 'node:child_process'
import { mkdir, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'

interface Manifest {
  readonly name: string
  readonly version: string
  readonly exports: Readonly<Record<string, unknown>>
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

console.log(await eventually(() => renderTemplate('{{ .kind | upper }} {{ add 40 2 }}', ConfigMap)))
`
const COMPILER_OPTIONS = { module: 'nodenext', target: 'es2023', strict: true, declaration: true, skipLibCheck: false }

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

async function install(title: string, source: string, { devDependencies }: Manifest): Promise<string> {
  const directory = join(scratch, title)
  await mkdir(directory)
  await writeFile(join(directory, 'package.json'), JSON.stringify({ private: true, type: 'module' }))
  await run(directory, 'npm', 'install', ...QUIET, source, `@types/node@${devDependencies['@types/node']}`)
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

async function startProject(directory: string): Promise<void> {
  // Beside the install, so that the project can borrow nothing from its node_modules.
  const project = `${directory}-project`
  await npx(directory, 'deputy', 'init', project)
  await run(project, 'npm', 'install', ...QUIET)
  expectText(await run(project, 'npm', 'test'), 'fail 0')
  await run(project, 'npm', 'run', 'build')
  expectText(await run(project, 'npm', 'run', '-s', 'manifests', '--', 'example.com/image'), '"Deployment"')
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
    const directory = await install('tarball', join(scratch, `${manifest.name}-${manifest.version}.tgz`), manifest)
    await all(use(directory, manifest), startProject(directory))
  }
  const fromGit = async (): Promise<void> => {
    await use(await install('git', `git+${pathToFileURL(clone).href}`, manifest), manifest)
  }
  await all(fromTarball(), fromGit())
  console.log('The package works from a tarball and from a git URL.')
} finally {
  await rm(scratch, { recursive: true, force: true })
}
