/** Further labels for what an application creates. The value `{namespace}` stands for its account's namespace. */
export type ExtraLabels = Readonly<Record<string, string>>

const NAMESPACE = '{namespace}'
const LABEL_KEY =
  /^(?=(?:[^/]{1,253}\/)?[^/]{1,63}$)([a-z0-9]([a-z0-9.-]*[a-z0-9])?\/)?[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?$/
const LABEL_VALUE = /^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$/

// The API server would refuse every object that was given a bad key or value.

export function parseLabelKey(text: string): string {
  if (!LABEL_KEY.test(text)) throw new Error('use a label key, such as example.com/created-by')
  return text
}

/** Each pair is `key=value`. */
export function parseExtraLabels(pairs: readonly string[]): ExtraLabels {
  const entries = pairs.map((pair) => {
    const [, key = '', value = ''] = /^([^=]*)=(.*)$/.exec(pair) ?? []
    if (LABEL_KEY.test(key) && (value === NAMESPACE || LABEL_VALUE.test(value))) return [key, value] as const
    throw new Error(`${JSON.stringify(pair)} is not a label; use key=value, such as app.kubernetes.io/managed-by=juju`)
  })
  return Object.fromEntries(entries)
}

export function extraLabelsFor(labels: ExtraLabels, namespace: string): ExtraLabels {
  return Object.fromEntries(
    Object.entries(labels).map(([key, value]) => [key, value === NAMESPACE ? namespace : value]),
  )
}
