import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { useCluster } from '../support/cluster.js'

const world = useCluster()

/** Objects that survive for a while are what makes V8 grow its young generation. */
const program = (verb: string) => `
  import { getHeapSpaceStatistics } from 'node:v8'
  import { createManager } from './src/index.ts'
  void createManager({ name: 'busy', logLevel: 'error' }).${verb}()
  const recent = []
  for (let at = 0; at < 3_000_000; at++) recent[at % 200_000] = { at, text: 'a' + at }
  console.log(getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space').space_size / 2 ** 20)
  process.exit()`

async function youngMiB(verb: string, NODE_OPTIONS = '', ...flags: string[]) {
  const args = [...flags, '--import', 'tsx', '--input-type=module', '--eval', program(verb)]
  const env = { PATH: process.env.PATH, KUBECONFIG: world.cluster.kubeconfig, NODE_OPTIONS }
  return Number((await promisify(execFile)(process.execPath, args, { env })).stdout)
}

test('run keeps the young generation small, also under a limit on the heap', async () => {
  expect(await youngMiB('run')).toBeLessThanOrEqual(4)
  expect(await youngMiB('run', '--max-old-space-size=512')).toBeLessThanOrEqual(4)
})

test('start leaves V8 alone, and so does run if the user has chosen', async () => {
  expect(await youngMiB('start')).toBeGreaterThan(4)
  expect(await youngMiB('run', '--max-semi-space-size=16')).toBeGreaterThan(4)
  expect(await youngMiB('run', '', '--no-optimize-for-size')).toBeGreaterThan(4)
})
