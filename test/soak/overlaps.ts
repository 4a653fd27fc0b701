/** One run of one key, from a replica's debug log. */
export interface Stint {
  readonly replica: string
  readonly key: string
  readonly from: number
  readonly to: number
}

interface RunLine {
  readonly time: string
  readonly durationMs: number
  readonly controller: string
  readonly namespace?: string
  readonly name?: string
  readonly key?: string
}

/** Times and durations are logged in whole milliseconds. */
const ROUNDING_MS = 2

/** A run that was in progress when its process was frozen counts until then, since it is aborted on waking. */
export function stintsIn(replica: string, log: string, frozenAt: readonly number[]): Stint[] {
  const lines = log.split('\n').filter((line) => line.endsWith('"msg":"reconciled"}'))
  return lines.map((line) => {
    const { time, durationMs, controller, namespace, name, key = `${namespace}/${name}` } = JSON.parse(line) as RunLine
    const [from, end] = [Date.parse(time) - durationMs, Date.parse(time)]
    return {
      replica,
      key: `${controller} ${key}`,
      from,
      to: frozenAt.find((at) => at >= from - ROUNDING_MS && at < end) ?? end,
    }
  })
}

/** One line for each time that a key ran in two replicas at once. */
export function overlapsAmong(stints: readonly Stint[]): string[] {
  const latest = new Map<string, Stint>()
  return stints
    .toSorted((a, b) => a.from - b.from)
    .flatMap((stint) => {
      const before = latest.get(stint.key)
      if (!before || stint.to > before.to) latest.set(stint.key, stint)
      if (!before || before.replica === stint.replica || stint.from >= before.to - ROUNDING_MS) return []
      return `${stint.key} ran in ${before.replica} and ${stint.replica} at ${new Date(stint.from).toISOString()}`
    })
}
