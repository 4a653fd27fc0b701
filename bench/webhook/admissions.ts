import { startStorageCluster } from '../cache/storage.js'
import { quantile } from '../harness/statistics.js'
import type { Row, Scenario, Target } from '../harness/types.js'
import { type Load, sendLoad } from './load.js'
import { PEER, storeAccounts, type Subject, subjectStarter } from './subjects.js'

interface Work extends Load {
  readonly title: string
  readonly modes: readonly { readonly mode: 'cached' | 'strict'; readonly target?: Target }[]
}

async function measureReviews({ program, ...target }: Subject, load: Load): Promise<{ rate: number; p99: number }> {
  // It has been idle during the others' turns, and both runtimes give memory back meanwhile.
  await sendLoad(target, { ...load, reviews: Math.ceil(load.reviews / 6) })
  let p99 = 0
  const cpu = await program.cpuDuring(async () => (p99 = quantile(await sendLoad(target, load), 0.99)))
  return { rate: load.reviews / Math.max(cpu, 0.01), p99 }
}

/** Long-running processes, each warmed by the same work that it is then measured on. */
export const admissions: Scenario = async (bench) => {
  await using cluster = await startStorageCluster()
  const accounts = Math.max(bench.size(2000), 4)
  await storeAccounts(cluster, 0, accounts)
  const start = await subjectStarter(bench, cluster.kubeconfig)
  const subjects = {
    cached: await start('cached'),
    strict: await start('strict'),
    original: bench.originals.webhook ? await start('original') : undefined,
  }
  const burst = { protocol: 'h2', reviews: bench.size(6000), concurrency: 64, accounts: 4 } as const
  const works: Work[] = [
    {
      ...burst,
      title: 'bursts on 4 accounts',
      modes: [
        { mode: 'cached', target: { atLeast: 2 } },
        { mode: 'strict', target: { atLeast: 1.3 } },
      ],
    },
    {
      ...burst,
      title: 'bursts over HTTP/1.1',
      protocol: 'http/1.1',
      reviews: bench.size(4000),
      modes: [{ mode: 'cached' }, { mode: 'strict' }],
    },
    {
      ...burst,
      title: 'one account per pod',
      reviews: accounts,
      accounts,
      concurrency: 16,
      modes: [{ mode: 'cached' }, { mode: 'strict' }],
    },
  ]

  const [rates, latencies]: [Row[], Row[]] = [[], []]
  for (const work of works) {
    bench.log(work.title)
    for (const subject of Object.values(subjects)) if (subject) await sendLoad(subject, work)
    const side = (subject: Subject | undefined): (() => ReturnType<typeof measureReviews>) | undefined =>
      subject && (() => measureReviews(subject, work))
    const results = await bench.interleave({
      cached: side(subjects.cached),
      strict: side(subjects.strict),
      original: side(subjects.original),
    })
    for (const { mode, target } of work.modes) {
      const compare = (field: 'rate' | 'p99'): Pick<Row, 'ours' | 'peer'> => ({
        ours: results[mode].map((result) => result[field]),
        peer: { name: PEER, samples: results.original.map((result) => result[field]) },
      })
      rates.push({ title: `Admissions, ${mode}, ${work.title}`, unit: 'per CPU-s', ...compare('rate'), target })
      if (work.protocol === 'h2')
        latencies.push({ title: `p99, ${mode}, ${work.title}`, unit: 'ms', ...compare('p99') })
    }
  }
  for (const subject of Object.values(subjects)) await subject?.program.stop()
  return [...rates, ...latencies]
}
