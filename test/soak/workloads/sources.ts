import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { type BundleRegistry, serveBundle } from '../../../src/tools/dev/registry.js'
import { gitBackend } from '../../support/git-backend.js'

/** Puts manifests where an App can fetch them. Each method replaces what a name had, and gives the entry of `fetch`. */
export interface Sources {
  http(name: string, text: string): Promise<object>
  git(name: string, text: string): Promise<object>
  bundle(name: string, text: string): Promise<object>
  /** Summed over the bundles that are served now. */
  registryCounts(): BundleRegistry['counts']
  stop(): void
}

const FILE = 'objects.yaml'

export async function startSources(): Promise<Sources> {
  const root = mkdtempSync(join(tmpdir(), 'deputy-soak-sources-'))
  const files = new Map<string, string>()
  const registries = new Map<string, BundleRegistry>()
  const serveGit = gitBackend(root)
  const server = createServer((request, response) => {
    const text = files.get((request.url ?? '').replace(/\?.*/, ''))
    return text === undefined ? serveGit(request, response) : void response.end(text)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  let serial = 0

  function folderWith(name: string, text: string): string {
    mkdirSync(join(root, name), { recursive: true })
    writeFileSync(join(root, name, FILE), text)
    return join(root, name)
  }

  return {
    async http(name, text) {
      files.set(`/${name}.yaml`, text)
      return { http: { url: `${url}/${name}.yaml?release=${++serial}` } }
    },
    async git(name, text) {
      const options = { cwd: folderWith(name, text), env: { PATH: process.env.PATH, HOME: root } }
      const tag = `v${++serial}`
      const identity = ['-c', 'user.name=soak', '-c', 'user.email=soak@example.com']
      for (const args of [['init'], ['add', FILE], ['commit', '--message=release'], ['tag', tag]])
        await promisify(execFile)('git', [...identity, ...args], options)
      return { git: { url: `${url}/${name}`, ref: tag } }
    },
    async bundle(name, text) {
      const folder = folderWith(name, text)
      mkdirSync(join(folder, '.imgpkg'), { recursive: true })
      writeFileSync(join(folder, '.imgpkg/images.yml'), '{apiVersion: imgpkg.carvel.dev/v1alpha1, kind: ImagesLock}\n')
      const registry = await serveBundle(folder, name, 'v1')
      registries.get(name)?.stop()
      registries.set(name, registry)
      return { imgpkgBundle: { image: registry.image } }
    },
    registryCounts: () =>
      [...registries.values()].reduce(
        (sum, { counts }) => ({ requests: sum.requests + counts.requests, layers: sum.layers + counts.layers }),
        { requests: 0, layers: 0 },
      ),
    stop() {
      for (const registry of registries.values()) registry.stop()
      server.close().closeAllConnections()
      rmSync(root, { recursive: true, force: true })
    },
  }
}
