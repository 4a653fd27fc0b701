import { execFileSync, spawn } from 'node:child_process'
import { mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { eventually, startCluster } from 'kube-deputy/testing'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { ensureBinaries } from '../../src/testing/binaries/ensure.js'
import * as loopback from '../../src/testing/control-plane/loopback.js'

vi.mock('../../src/testing/control-plane/loopback.js', { spy: true })

let directory
beforeEach(async () => {
  await ensureBinaries({})
  directory = mkdtempSync(join(tmpdir(), 'cleanup-'))
  vi.stubEnv('TMPDIR', directory)
})
afterEach(() => {
  vi.unstubAllEnvs()
  rmSync(directory, { recursive: true })
})

/** Every process of a cluster has the cluster's directory among its arguments. */
const processes = () =>
  execFileSync('ps', ['-A', '-ww', '-o', 'args'], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => line.includes(directory))
const leftovers = () => [...processes(), ...readdirSync(directory).filter((name) => name.startsWith('kube-deputy'))]
const apiServerRuns = () =>
  eventually(() => processes().some((line) => line.includes('--etcd-servers')), { timeoutMs: 80_000 })

test.each(['SIGINT', 'SIGKILL'])('nothing is left after %s', async (signal) => {
  const script = "import('./src/testing/control-plane/control-plane.ts').then((plane) => plane.startControlPlane({}))"
  const parent = spawn(process.execPath, ['--import', 'tsx', '-e', script], { detached: true, stdio: 'inherit' })
  try {
    await apiServerRuns()
    expect(processes()).toHaveLength(3)
  } finally {
    // To the whole group, as a terminal sends it.
    process.kill(-Number(parent.pid), signal)
  }
  await eventually(() => expect(leftovers()).toEqual([]))
})

test('a port that another server took is given up, and an abort leaves nothing', async () => {
  const squatter = createServer((_, response) => response.end('{}'))
  vi.mocked(loopback.freePort).mockResolvedValueOnce(await loopback.listen(squatter))
  const abort = new AbortController()
  const outcome = startCluster({ signal: abort.signal }).catch((error) => error)
  await apiServerRuns()
  abort.abort(new Error('enough'))
  expect((await outcome).message).toBe('enough')
  expect(vi.mocked(loopback.freePort)).toHaveBeenCalledTimes(3)
  expect(leftovers()).toEqual([])
  squatter.close()
})
