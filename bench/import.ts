import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { clientNodePeer } from './harness/peers.js'
import type { Bench, Scenario } from './harness/types.js'

interface Cost {
  readonly cpu: number
  readonly rss: number
}

const STARTS_PER_ROUND = 5

/** The mean cost of a whole process that imports one name, Node's own start included. */
function importer(bench: Bench, directory: string, name: string, from: string): () => Promise<Cost> {
  const script = join(directory, `import-${name}.js`)
  writeFileSync(
    script,
    `import { ${name} } from '${from}'\nprocess.stdin.on('data', () => console.log(\`"\${typeof ${name}}"\`))`,
  )
  return async () => {
    let [cpu, rss] = [0, 0]
    for (let start = 0; start < STARTS_PER_ROUND; start++) {
      const program = bench.node(script)
      assert.equal(await program.ask<string>('type'), 'function')
      cpu += program.cpuSeconds() / STARTS_PER_ROUND
      rss += program.rssMiB() / STARTS_PER_ROUND
      await program.stop()
    }
    return { cpu, rss }
  }
}

export const scenario: Scenario = async (bench) => {
  const { ours, peer, bare } = await bench.interleave({
    ours: importer(bench, bench.packageDirectory, 'createManager', 'kube-deputy'),
    peer: importer(bench, await clientNodePeer(bench), 'makeInformer', '@kubernetes/client-node'),
    bare: importer(bench, bench.packageDirectory, 'join', 'node:path'),
  })
  const cpu = (costs: Cost[]): number[] => costs.map((cost) => cost.cpu)
  const rss = (costs: Cost[]): number[] => costs.map((cost) => cost.rss)
  return [
    {
      title: 'CPU to start Node and import',
      unit: 'CPU-s',
      ours: cpu(ours),
      peer: { name: 'client-node', samples: cpu(peer) },
      target: { atMost: 0.25 },
    },
    { title: 'RSS after the import', unit: 'MiB', ours: rss(ours), peer: { name: 'client-node', samples: rss(peer) } },
    { title: 'CPU of that which Node takes to start', unit: 'CPU-s', ours: cpu(bare) },
  ]
}
