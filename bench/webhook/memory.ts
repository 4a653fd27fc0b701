import { startStorageCluster } from '../cache/storage.js'
import type { Bench, Row, Scenario, Target } from '../harness/types.js'
import { counted } from '../harness/work.js'
import { sendLoad } from './load.js'
import { PEER, type Start, storeAccounts, type SubjectName, subjectStarter } from './subjects.js'

/** A fresh process each round, measured once it has listed the accounts and then answered some reviews. */
async function measure(bench: Bench, start: Start, accounts: number, target?: Target): Promise<Row[]> {
  const side = (name: SubjectName) => async () => {
    const subject = await start(name)
    const cpu = subject.program.cpuSeconds()
    await sendLoad(subject, { protocol: 'h2', reviews: bench.size(1000), concurrency: 16, accounts })
    const result = { cpu, rss: subject.program.rssMiB(), peak: subject.program.peakRssMiB() }
    await subject.program.stop()
    return result
  }
  const { ours, peer } = await bench.interleave({
    ours: side('strict'),
    peer: bench.originals.webhook ? side('original') : undefined,
  })
  const compare = (field: 'cpu' | 'rss' | 'peak'): Pick<Row, 'ours' | 'peer'> => ({
    ours: ours.map((result) => result[field]),
    peer: { name: PEER, samples: peer.map((result) => result[field]) },
  })
  const size = `${counted(accounts)} accounts`
  return [
    { title: `Webhook RSS with ${size}`, unit: 'MiB', ...compare('rss'), target },
    { title: `Webhook peak RSS with ${size}`, unit: 'MiB', ...compare('peak') },
    { title: `CPU to start and list ${size}`, unit: 'CPU-s', ...compare('cpu') },
  ]
}

export const memory: Scenario = async (bench) => {
  await using cluster = await startStorageCluster()
  const start = await subjectStarter(bench, cluster.kubeconfig)
  const [usual, many] = [bench.size(10_000), bench.size(100_000)]
  await storeAccounts(cluster, 0, usual)
  const rows = await measure(bench, start, usual)
  bench.log(`storing ${counted(many)} accounts`)
  await storeAccounts(cluster, usual, many)
  return [...rows, ...(await measure(bench, start, many, { atMost: 0.6 }))]
}
