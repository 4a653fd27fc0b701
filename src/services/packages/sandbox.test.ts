import { existsSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { eventually } from 'kube-deputy/testing'
import { expect, test, vi } from 'vitest'
import { stepContext } from '../../../test/services/packages/sources.js'
import { withSandbox } from './sandbox.js'

const shell = (script: string, options = {}) =>
  withSandbox(stepContext(), (sandbox) => sandbox.run('sh', ['-c', script], options))

test('a program gets a private directory, which goes afterwards, and none of our environment', async () => {
  vi.stubEnv('KUBECONFIG', '/the/controllers/kubeconfig')
  const root = await withSandbox(stepContext(), async (sandbox) => {
    const { stdout } = await sandbox.run('env', [])
    const env = Object.fromEntries(
      stdout
        .toString()
        .trim()
        .split('\n')
        .map((line) => line.split('=')),
    )
    expect(env).toEqual({ PATH: process.env.PATH, HOME: sandbox.root, TMPDIR: sandbox.root, LC_ALL: 'C' })
    expect(statSync(sandbox.root).mode & 0o777).toBe(0o700)
    return sandbox.root
  })
  vi.unstubAllEnvs()
  expect(existsSync(root)).toBe(false)
})

test('arguments stay text, and files stay inside', async () => {
  await withSandbox(stepContext(), async (sandbox) => {
    expect(String((await sandbox.run('echo', ['$HOME; `id`'])).stdout)).toBe('$HOME; `id`\n')
    await expect(sandbox.write('a', [['../../b', '']])).rejects.toThrow('leaves its directory')
  })
})

test('a failure carries the exit code and what was said', async () => {
  await expect(shell('echo "no $HOME/file" >&2; exit 3')).rejects.toMatchObject({ exitCode: 3, message: 'no file' })
})

test('output and disk are capped', async () => {
  await expect(shell('yes', { outputBytes: 1024 })).rejects.toThrow('limit of 1 KiB of output')
  await expect(shell('head -c 5000 /dev/zero > f; sleep 60', { diskBytes: 1024 })).rejects.toThrow('1 KiB of disk')
})

test('an abort ends the program and its children', async () => {
  const controller = new AbortController()
  await withSandbox(stepContext({ signal: controller.signal }), async (sandbox) => {
    // The child keeps the output open, so this settles only once both have ended.
    const running = sandbox.run('sh', ['-c', 'sleep 600 & echo started > mark; wait'])
    await eventually(() => readFileSync(join(sandbox.root, 'mark')))
    controller.abort(new Error('canceled'))
    await expect(running).rejects.toThrow('canceled')
  })
})
