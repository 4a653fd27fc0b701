import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { appendFileSync, readFileSync, symlinkSync, renameSync } from 'node:fs'
import { type AddressInfo, createServer } from 'node:net'
import { delimiter, dirname, join } from 'node:path'
import { ensureHelm } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import type { GitSource } from '../../../src/services/packages/schemas.js'
import { createAddressCheck } from '../../../src/services/packages/source/addresses.js'
import { render } from './render.js'
import {
  chartYaml,
  configMapYaml,
  gitRepository,
  lookupIn,
  redirectTo,
  scratchDirectory,
  selfSigned,
  serve,
  stepContext,
  textsOf,
  withLogin,
  writeFiles,
  fetchAll,
} from './sources.js'

const lookup = lookupIn({
  login: { username: 'ann', password: 'p@ss:w/rd' },
  ssh: { 'ssh-privatekey': 'KEY\r\nLINES', 'ssh-knownhosts': 'HOSTS' },
})

async function fetched(git: GitSource, context = {}) {
  return textsOf(
    (
      await fetchAll(
        [{ git: { ref: 'origin/main', ...git } }],
        lookup,
        stepContext({ plainHosts: ['127.0.0.1'], ...context }),
      )
    ).tree,
  )
}

function oneFile() {
  const repository = gitRepository()
  repository.commit({ 'a.yaml': 'a' })
  return repository
}

test('fetches branches, tags, commits and the highest matching version', async () => {
  const { commit, handler } = gitRepository()
  const first = commit({ v: 'first' })
  for (const tag of ['v1.2.0', 'v1.10.0', 'v2.0.0-rc.1']) commit({ v: tag }, tag)
  commit({ v: 'tip' })
  const url = `${(await serve(handler)).url}/repo`
  const at = async (source: Partial<GitSource>) => (await fetched({ url, ref: undefined, ...source })).v

  for (const ref of ['origin/main', 'main', 'HEAD', 'refs/heads/main']) expect(await at({ ref })).toBe('tip')
  expect(await at({ ref: 'v1.2.0' })).toBe('v1.2.0')
  expect(await at({ ref: first })).toBe('first')
  expect(await at({ ref: first.slice(0, 8) })).toBe('first')
  expect(await at({ refSelection: { semver: { constraints: '>=1.0.0' } } })).toBe('v1.10.0')
  expect(await at({ refSelection: { semver: { prereleases: {} } } })).toBe('v2.0.0-rc.1')
  for (const ref of ['nope', '--upload-pack=true', 'abcdef12']) {
    await expect(at({ ref })).rejects.toThrow(`no branch, tag or commit "${ref}"`)
  }
  await expect(at({})).rejects.toThrow('set ref')
})

test('takes a subPath as it is committed, and keeps links inside it', async () => {
  const { path, commit, handler } = gitRepository()
  commit({ '.gitattributes': '*.yaml export-ignore', 'good/a.yaml': 'a', 'bad/b.yaml': 'b', 'c.yaml': 'c' })
  symlinkSync('a.yaml', join(path, 'good/link.yaml'))
  symlinkSync('../c.yaml', join(path, 'bad/link.yaml'))
  commit()
  const url = `${(await serve(handler)).url}/repo`
  expect(await fetched({ url, subPath: 'good' })).toEqual({ 'a.yaml': 'a', 'link.yaml': 'a' })
  const { tree, origin } = await fetchAll(
    [{ git: { url, ref: 'origin/main', subPath: 'bad' } }],
    lookupIn(),
    stepContext(),
  )
  expect(origin).toMatch(/1 file; left out: the link link.yaml$/)
  const files = Object.fromEntries(tree)
  await expect(render([{ ytt: {} }], files)).rejects.toThrow('outside the fetched directory')
  const chart = { 'Chart.yaml': chartYaml('shop'), 'templates/a.yaml': configMapYaml('a') }
  const helm = (name: string) =>
    render([{ helmTemplate: {} }], { ...chart, [name]: files['link.yaml']! }, {}, { searchPath })
  const searchPath = dirname(await ensureHelm())
  await expect(helm('scripts/start.sh')).rejects.toThrow('outside the fetched directory')
  expect((await helm('README.md')).manifests).toHaveLength(1)
  await expect(fetched({ url, subPath: 'nope' })).rejects.toThrow('the subPath "nope" does not exist')
})

test('fetches submodules at their commits, and gives the login to those on its own server only', async () => {
  const [parent, library, inner] = [gitRepository(), gitRepository(), gitRepository()]
  const link = ({ git, path }, at: string, url: string, sha: string, more = '') => {
    appendFileSync(join(path, '.gitmodules'), `[submodule "${at}"]\n path = ${at}\n url = ${url}\n${more}\n`)
    git('add', '.gitmodules')
    git('update-index', '--add', '--cacheinfo', `160000,${sha},${at}`)
    git('commit', '--message=submodule')
    return git('rev-parse', 'HEAD')
  }
  const elsewhere = await serve(inner.handler)
  const pinned = inner.commit({ 'c/c.yaml': 'pinned' })
  inner.commit({ 'c/c.yaml': 'later' })
  library.commit({ 'b.yaml': 'b' })
  symlinkSync('vendor/lib/b.yaml', join(parent.path, 'link.yaml'))
  parent.commit({ 'own/a.yaml': 'a' })
  link(parent, 'vendor/lib', '../lib/repo', link(library, 'inner', `${elsewhere.url}/repo`, pinned))
  link(parent, 'unused', '../absent', pinned, 'update = none')
  const route = (request, response) => {
    const { handler } = request.url.startsWith('/lib/') ? library : parent
    handler(Object.assign(request, { url: request.url.replace(/^\/lib/, '') }), response)
  }
  const url = `${(await serve(withLogin('ann:p@ss:w/rd', route))).url}/repo`
  const source = { url, secretRef: { name: 'login' }, forceHTTPBasicAuth: true }

  expect(await fetched(source)).toMatchObject({
    'own/a.yaml': 'a',
    'link.yaml': 'b',
    'vendor/lib/inner/c/c.yaml': 'pinned',
  })
  expect(await fetched({ ...source, subPath: 'vendor/lib/inner/c' })).toEqual({ 'c.yaml': 'pinned' })
  const { origin } = await fetchAll(
    [{ git: { ...source, ref: 'main' } }],
    lookup,
    stepContext({ plainHosts: ['127.0.0.1'] }),
  )
  expect(origin).toMatch(/left out: the submodule unused$/)
  expect(elsewhere.seen.requests.filter(({ authorization }) => authorization)).toEqual([])
  link(parent, 'local', parent.path, pinned)
  await expect(fetched({ ...source, subPath: 'local' })).rejects.toThrow(
    'the submodule "local": a git url that is not on',
  )
  expect(await fetched({ ...source, subPath: 'own' })).toEqual({ 'a.yaml': 'a' })
})

test('names LFS files, and submodules without a url, instead of leaving them out', async () => {
  const { git, commit, handler } = gitRepository()
  const sha = commit({ 'lfs/big.bin': 'version https://git-lfs.github.com/spec/v1\n' })
  git('update-index', '--add', '--cacheinfo', `160000,${sha},vendor/lib`)
  git('commit', '--message=submodule')
  const url = `${(await serve(handler)).url}/repo`
  await expect(fetched({ url })).rejects.toThrow('the submodule "vendor/lib" has no url in .gitmodules')
  await expect(fetched({ url, subPath: 'lfs' })).rejects.toThrow('Git LFS, which stores "big.bin", is not supported')
  expect(Object.keys(await fetched({ url, subPath: 'lfs', lfsSkipSmudge: true }))).toEqual(['big.bin'])
})

test('logs in over TLS', async () => {
  const tls = selfSigned()
  const url = `${(await serve(withLogin('ann:p@ss:w/rd', oneFile().handler), { tls })).url}/repo`
  const [secretRef, trusting] = [{ name: 'login' }, { extraCa: tls.cert }]
  expect(await fetched({ url, secretRef }, trusting)).toEqual({ 'a.yaml': 'a' })
  expect(await fetched({ url, secretRef, forceHTTPBasicAuth: true }, trusting)).toEqual({ 'a.yaml': 'a' })
  await expect(fetched({ url }, trusting)).rejects.toThrow('could not read Username')
  await expect(fetched({ url, secretRef })).rejects.toThrow('certificate')
})

test('follows a redirect only to an allowed address, and without the login', async () => {
  const other = await serve(oneFile().handler, { host: '127.0.0.2' })
  const url = `${(await serve(redirectTo(other.url))).url}/repo`
  await expect(fetched({ url })).rejects.toThrow('127.0.0.2 is a loopback address')
  expect(other.seen.connections).toBe(0)

  const checkAddress = createAddressCheck({ allow: ['127.0.0.0/30'] })
  expect(await fetched({ url, secretRef: { name: 'login' } }, { checkAddress })).toEqual({ 'a.yaml': 'a' })
  expect(other.seen.requests.filter(({ authorization }) => authorization)).toEqual([])
})

test('applies the address rule to every protocol', async () => {
  const { url, seen } = await serve(oneFile().handler)
  for (const protocol of ['http', 'https', 'git', 'ssh']) {
    const source = { url: `${url.replace('http', protocol)}/repo` }
    await expect(fetched(source, { checkAddress: createAddressCheck() })).rejects.toThrow('is a loopback address')
  }
  expect(seen.connections).toBe(0)
})

test('takes network protocols only', async () => {
  const { path } = oneFile()
  for (const url of [path, `file://${path}`, './repo', 'ext::true', 'fd::0']) {
    await expect(fetched({ url })).rejects.toThrow('a git url that is not on the network is not supported')
  }
  await expect(fetched({ url: 'ssh://-oBatchMode/repo' })).rejects.toThrow('invalid host or user name')
  for (const url of ['git@127.0.0.1:a@[127.0.0.2]:b', 'git://127.0.0.1/a%40%5B127.0.0.2%5D/b']) {
    await expect(fetched({ url })).rejects.toThrow('may hold only letters')
  }
})

test('speaks the git protocol', async () => {
  const { path } = oneFile()
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    const args = ['daemon', '--inetd', '--export-all', '--log-destination=none', `--base-path=${dirname(path)}`]
    spawn('git', args, { stdio: [socket, socket, 'ignore'] }).on('exit', () => socket.destroy())
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  const url = `git://127.0.0.1:${(server.address() as AddressInfo).port}/repo`
  expect(await fetched({ url })).toEqual({ 'a.yaml': 'a' })
  renameSync(path, `${path} two`)
  expect(await fetched({ url: `${url}%20two` })).toEqual({ 'a.yaml': 'a' })
})

test('gives ssh the checked address, and only the key and hosts of the Secret', async () => {
  const { path } = oneFile()
  const bin = scratchDirectory()
  const record = `{ echo "$@"; cat "$2" "$HOME/ssh/key" "$HOME/ssh/known_hosts"; } > "${bin}/seen"`
  writeFiles(bin, { ssh: `#!/bin/sh\n${record}\nexec git upload-pack "${path}"\n` }, 0o755)
  const context = { searchPath: bin + delimiter + process.env.PATH }

  expect(await fetched({ url: 'git@localhost:team/repo.git', secretRef: { name: 'ssh' } }, context)).toEqual({
    'a.yaml': 'a',
  })
  const seen = readFileSync(join(bin, 'seen'), 'utf8')
  expect(seen).toContain("git@127.0.0.1 git-upload-pack 'team/repo.git'")
  for (const part of ['HostKeyAlias localhost\n', 'StrictHostKeyChecking yes\n', 'KEY\nLINES\nHOSTS\n']) {
    expect(seen).toContain(part)
  }
  await expect(fetched({ url: 'git@localhost:repo' }, context)).rejects.toThrow('"ssh-knownhosts"')
})
