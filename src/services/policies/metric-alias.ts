import type { Registry } from 'prom-client'

type Labels = Readonly<Record<string, unknown>>
interface Reading {
  readonly values: readonly { readonly labels?: Labels; readonly sharedLabels?: Labels }[]
}
/** A histogram has the second method as well, and its `get` is built on it. */
interface Readable {
  readonly labelNames?: readonly string[]
  get(): Promise<Reading>
  getForPromString?(): Promise<Reading>
}

/** Serves every series of one controller under a second name too. */
export function aliasController(registry: Registry, name: string, alias: string): void {
  const rename = (labels: Labels | undefined): Labels | undefined =>
    labels?.controller === name ? { ...labels, controller: alias, ...('name' in labels && { name: alias }) } : labels

  for (const metric of registry.getMetricsAsArray() as unknown as Readable[]) {
    if (!metric.labelNames?.includes('controller')) continue
    const method = metric.getForPromString ? 'getForPromString' : 'get'
    const read = (metric[method] as Readable['get']).bind(metric)
    metric[method] = async () => {
      const reading = await read()
      const copies = reading.values
        .filter(({ labels, sharedLabels }) => (sharedLabels ?? labels)?.controller === name)
        .map((sample) => ({ ...sample, labels: rename(sample.labels), sharedLabels: rename(sample.sharedLabels) }))
      return { ...reading, values: [...reading.values, ...copies] }
    }
  }
}
