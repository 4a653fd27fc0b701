import { startStorageCluster } from '../cache/storage.js'
import type { Bench, Row, Scenario, Target } from '../harness/types.js'
import { counted } from '../harness/work.js'
import { sendLoad } from './load.js'
import { PEER, type Start, storeAccounts, type SubjectName, subjectStarter } from './subjects.js'

type Targets = Partial<Record<'early' | 'late', Target>>
type Result = Record<'cpu' | 'early' | 'late' | 'peak', number>

/** A fresh process each round. It is measured twice, in case its heap still grows after the first reviews. */
async function measure(bench: Bench, start: Start, accounts: number, targets: Targets): Promise<Row[]> {
  const [first, all] = [bench.size(1000), bench.size(5000)]
  const side = (name: SubjectName) => async (): Promise<Result> => {
    const subject = await start(name)
    const { program } = subject
    const cpu = program.cpuSeconds()
    const rssAfter = async (reviews: number): Promise<number> => {
      await sendLoad(subject, { protocol: 'h2', reviews, concurrency: 16, accounts })
      return program.rssMiB()
    }
    const result = {
      cpu,
      early: await rssAfter(first),
      late: await rssAfter(all - first),
      peak: program.peakRssMiB(),
    }
    await program.stop()
    return result
  }
  const { ours, peer } = await bench.interleave({
    ours: side('strict'),
    peer: bench.originals.webhook ? side('original') : undefined,
  })
  const compare = (field: keyof Result): Pick<Row, 'ours' | 'peer'> => ({
    ours: ours.map((result) => result[field]),
    peer: { name: PEER, samples: peer.map((result) => result[field]) },
  })
  const size = `${counted(accounts)} accounts`
  const rss = (reviews: number): string => `Webhook RSS, ${size}, ${counted(reviews)} reviews`
  return [
    { title: rss(first), unit: 'MiB', ...compare('early'), target: targets.early },
    { title: rss(all), unit: 'MiB', ...compare('late'), target: targets.late },
    { title: `Webhook peak RSS, ${size}`, unit: 'MiB', ...compare('peak') },
    { title: `CPU to start and list ${size}`, unit: 'CPU-s', ...compare('cpu') },
  ]
}

export const memory: Scenario = async (bench) => {
  await using cluster = await startStorageCluster()
  const start = await subjectStarter(bench, cluster.kubeconfig)
  const [usual, many] = [bench.size(10_000), bench.size(100_000)]
  await storeAccounts(cluster, 0, usual)
  const rows = await measure(bench, start, usual, { late: { atMost: 1.6 } })
  bench.log(`storing ${counted(many)} accounts`)
  await storeAccounts(cluster, usual, many)
  return [...rows, ...(await measure(bench, start, many, { early: { atMost: 0.6 } }))]
}
