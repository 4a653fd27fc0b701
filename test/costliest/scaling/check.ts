import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { ConfigMap } from 'kube-deputy/kinds'
import type { TestCluster } from 'kube-deputy/testing'
import { counted, inParallel } from '../../../bench/harness/work.js'
import { addKey, type Dimension } from './dimensions.js'

const SUBJECT = fileURLToPath(new URL('subject.js', import.meta.url))
const MOST_RATIO = 12
const LONGEST_BLOCK_MS = 1000

interface Cost {
  readonly cpuMs: number
  readonly blockedMs: number
}

/** Resolves to the dimension's line of the report, and throws if ten times the size costs too much. */
export async function checkScaling(cluster: TestCluster, { work, size, prepare, add }: Dimension): Promise<string> {
  await cluster.client.create(ConfigMap, { metadata: { namespace: 'default', name: 'shared' } })
  await prepare?.(cluster)
  if (!add) await addKey(cluster, work, 'only')
  const measure = async (from: number, to: number): Promise<Cost> => {
    if (add) await inParallel(to - from, (at) => add(cluster, `n${from + at}`))
    const args = [SUBJECT, cluster.kubeconfig, work, `${to}`]
    const { stdout } = await promisify(execFile)(process.execPath, args, {
      env: {},
      timeout: 300_000,
      maxBuffer: 64 << 20,
    })
    return JSON.parse(stdout) as Cost
  }
  const small = await measure(0, size)
  const large = await measure(size, 10 * size)
  const ratio = large.cpuMs / small.cpuMs
  const blockedMs = Math.round(Math.max(small.blockedMs, large.blockedMs))
  const costs = `${counted(size)} take ${(small.cpuMs / 1000).toFixed(2)} CPU-s and ${counted(10 * size)} take ${ratio.toFixed(1)} times that`
  const line = `${costs}; the event loop was blocked for ${blockedMs} ms at most`
  if (ratio > MOST_RATIO || blockedMs >= LONGEST_BLOCK_MS) throw new Error(line)
  return line
}
