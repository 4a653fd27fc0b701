import { RetryError } from 'kube-deputy'

export interface RemoteRecord {
  readonly id: string
  readonly name: string
  readonly type: string
  readonly value: string
  /** A free text, in which the controller says whose the record is. */
  readonly owner: string
  /** A change takes a while, and a record takes no other meanwhile. */
  readonly state: 'changing' | 'active' | 'deleting'
}

export type RecordFields = Omit<RemoteRecord, 'id' | 'state'>

export interface ProviderClient {
  list(name: string): Promise<RemoteRecord[]>
  create(fields: RecordFields): Promise<RemoteRecord>
  update(id: string, fields: RecordFields): Promise<RemoteRecord>
  remove(id: string): Promise<unknown>
}

/** With the run's signal, no call outlasts the run or the leader's Lease. */
export function connectProvider(url: string, token: string, signal: AbortSignal): ProviderClient {
  async function call<T>(method: string, path: string, body?: object): Promise<T> {
    // Encoded, since fetch would quote a token with a line break in its error, and that becomes the status.
    const headers = { authorization: `Bearer ${encodeURIComponent(token)}` }
    const response = await fetch(new URL(path, url), { method, headers, body: body && JSON.stringify(body), signal })
    if (response.ok) return (await response.json()) as T
    await response.body?.cancel()
    const seconds = response.headers.get('retry-after')
    throw new RetryError(`the DNS provider answered ${response.status} ${response.statusText}`, {
      afterMs: seconds ? Number(seconds) * 1000 : undefined,
    })
  }

  return {
    // A record on a page that was not read is not missing, so this gives all pages or throws.
    async list(name) {
      const records: RemoteRecord[] = []
      for (let after: string | undefined = ''; after !== undefined;) {
        const query: URLSearchParams = new URLSearchParams({ name, after })
        const page = await call<{ records: RemoteRecord[]; next?: string }>('GET', `/records?${query.toString()}`)
        records.push(...page.records)
        after = page.next
      }
      return records
    },
    create: (fields) => call('POST', '/records', fields),
    update: (id, fields) => call('PUT', `/records/${encodeURIComponent(id)}`, fields),
    remove: (id) => call('DELETE', `/records/${encodeURIComponent(id)}`),
  }
}
