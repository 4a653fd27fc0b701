import type { Row, Scenario, Target, Unit } from './harness/types.js'
import { counted } from './harness/work.js'
import { POLICIES } from './propagator/hub.js'
import { type Run, runPhases } from './propagator/phases.js'

export const scenario: Scenario = async (bench) => {
  const clusters = bench.size(3500)
  const binary = bench.originals.propagator
  const { ours, original } = await bench.interleave({
    original: binary ? () => runPhases(bench, clusters, (flags, env) => bench.spawn(binary, flags, env)) : undefined,
    ours: () => runPhases(bench, clusters, (flags, env) => bench.node('dist/cli/main.js', ['policies', ...flags], env)),
  })
  const row = (title: string, unit: Unit, pick: (run: Run) => number, target?: Target): Row => ({
    title,
    unit,
    ours: ours.map(pick),
    peer: { name: 'original', samples: original.map(pick) },
    target,
  })
  const writes = (title: string, pick: (run: Run) => number): Row => ({
    ...row(title, '×', pick, { atMost: 1 }),
    peer: undefined,
  })
  const cpuTarget = { atMost: 0.7 }
  const what = `${counted(clusters)} clusters × ${POLICIES.length} policies`
  return [
    row(`CPU to start and roll out, ${what}`, 'CPU-s', (run) => run.rollout.cpu, cpuTarget),
    row('CPU for a change to the shared ConfigMap', 'CPU-s', (run) => run.change.cpu, cpuTarget),
    row(`CPU for ${counted(clusters)} status reports`, 'CPU-s', (run) => run.churn.cpu, cpuTarget),
    row('Propagator peak RSS', 'MiB', (run) => run.peak, { atMost: 0.6 }),
    row('Root status writes for those reports', 'count', (run) => run.churn.statusWrites),
    writes('Writes per replica in the rollout', (run) => run.rollout.writesPerReplica),
    writes('Writes per changed replica', (run) => run.change.writesPerReplica),
  ]
}
