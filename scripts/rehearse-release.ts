// Publishes the last commit's package and chart to registries on loopback, as a release does, and installs them from there.
// Needs docker-registry, which `.ci/programs` installs.
import assert from 'node:assert/strict'
import { type ChildProcess, execFile } from 'node:child_process'
import { mkdir, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { delimiter, dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { freePort } from '../bench/harness/work.js'
import { ensureHelm, eventually } from '../src/testing/index.js'

/** The last that runs on Node 20. */
const VERDACCIO = 'verdaccio@6.1'
const IMAGE = 'registry.example.com/kube-deputy'
const QUIET = ['--no-audit', '--no-fund']

const checkout = fileURLToPath(new URL('..', import.meta.url))
const scratch = await mkdtemp(join(tmpdir(), 'deputy-release-'))
const clone = join(scratch, 'clone')
const env: NodeJS.ProcessEnv = {
  ...process.env,
  PATH: dirname(await ensureHelm()) + delimiter + process.env.PATH,
  npm_config_local_prefix: undefined,
  npm_config_loglevel: undefined,
  NPM_TOKEN: undefined,
}
const servers: ChildProcess[] = []

async function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(program, args, { cwd, env, maxBuffer: 64 << 20 })).stdout.trim()
}

const release = (...args: string[]): Promise<string> => run(clone, 'scripts/release.sh', ...args)

/** Resolves to the server's host and port. Its settings are a file, whose path comes last among its arguments. */
async function serve(program: string, flag: string, settings: (address: string) => object): Promise<string> {
  const address = `127.0.0.1:${await freePort()}`
  const file = join(scratch, `server-${servers.length}.yaml`)
  await writeFile(file, JSON.stringify(settings(address)))
  const server = promisify(execFile)(program, [flag, file], { env, maxBuffer: 64 << 20 })
  servers.push(server.child)
  await Promise.race([server, eventually(() => fetch(`http://${address}/`), { timeoutMs: 120_000 })])
  return address
}

async function rehearsePackage(version: string): Promise<void> {
  await run(scratch, 'npm', 'install', '--prefix', 'tools', '--ignore-scripts', ...QUIET, VERDACCIO)
  // It has no uplink, so nothing that it is sent can go further.
  const address = await serve(join(scratch, 'tools/node_modules/.bin/verdaccio'), '--config', (listen) => ({
    listen,
    storage: 'packages',
    auth: { htpasswd: { file: 'users' } },
    web: { enable: false },
    packages: { '**': { access: '$all', publish: '$authenticated' } },
  }))
  const registry = `http://${address}`
  await assert.rejects(release('package', registry, '--ignore-scripts'), /ENEEDAUTH/)

  const login = await fetch(`${registry}/-/user/org.couchdb.user:rehearsal`, {
    method: 'PUT',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ name: 'rehearsal', password: crypto.randomUUID() }),
  })
  env.NPM_TOKEN = ((await login.json()) as { token: string }).token
  await release('package', registry)

  const user = join(scratch, 'user')
  await mkdir(user)
  await writeFile(join(user, 'package.json'), '{}')
  // Its dependencies come from the usual registry.
  const tarball = await run(user, 'npm', 'pack', '--silent', '--registry', registry, 'kube-deputy@latest')
  await run(user, 'npm', 'install', ...QUIET, `./${tarball}`)
  assert.equal(await run(user, 'node_modules/.bin/deputy', 'version'), version)
  await run(user, 'node_modules/.bin/deputy', 'init', 'project')
  console.log(`The package ${version} was published on loopback, and works from there.`)
}

async function rehearseChart(version: string): Promise<void> {
  const address = await serve('docker-registry', 'serve', (addr) => ({
    version: '0.1',
    log: { level: 'error', accesslog: { disabled: true } },
    storage: { filesystem: { rootdirectory: join(scratch, 'charts') } },
    http: { addr },
  }))
  await release('chart', `oci://${address}/charts`, IMAGE, '--plain-http')
  const chart = [`oci://${address}/charts/kube-deputy`, '--version', version, '--plain-http']
  const values = ['--kube-version=1.34.0', '--set=podIdentity.enabled=true,packages.enabled=true']
  const manifests = await run(scratch, 'helm', 'template', 'deputy', ...chart, ...values)
  for (const tag of [version, `${version}-packages`]) assert.ok(manifests.includes(`image: "${IMAGE}:${tag}"`), tag)
  console.log(`The chart ${version} was published on loopback, and names the images of its release.`)
}

try {
  await run(scratch, 'git', 'clone', '--quiet', checkout, clone)
  await symlink(join(checkout, 'node_modules'), join(clone, 'node_modules'))
  const { version } = JSON.parse(await readFile(join(clone, 'package.json'), 'utf8')) as { version: string }
  await assert.rejects(release('check', 'v0.0.0'), /package.json has the version/)
  await rehearsePackage(version)
  await rehearseChart(version)
} finally {
  for (const server of servers) server.kill()
  await rm(scratch, { recursive: true, force: true })
}
