// A DNS provider on loopback, with the troubles of a real one: a rate limit, pages, and changes that take time.
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { json } from 'node:stream/consumers'
import { type Clock, systemClock } from 'kube-deputy'
import type { RecordFields, RemoteRecord } from './provider-client.js'

export interface FakeProvider {
  readonly url: string
  /** The records of the account that has this token. Edit them to make drift. */
  account(token: string): Map<string, RemoteRecord>
  /** The status of each answer so far. */
  readonly answers: number[]
  isDown: boolean
  stop(): Promise<void>
}

type Answer = readonly [status: number, body?: object]

const PAGE_SIZE = 2
/** Counted in looks and not in seconds, so that it is as slow on a test's clock as on the real one. */
const LOOKS_PER_CHANGE = 2

export async function startProvider({
  perSecond = 20,
  clock = systemClock,
}: { perSecond?: number; clock?: Clock } = {}): Promise<FakeProvider> {
  const accounts = new Map<string, Map<string, RemoteRecord>>()
  const looksLeft = new Map<string, number>()
  let second = { start: -Infinity, calls: 0 }

  function list(records: Map<string, RemoteRecord>, name: string | null, after: string): Answer {
    const named = (): RemoteRecord[] => [...records.values()].filter((record) => record.name === name)
    for (const record of after ? [] : named()) {
      const left = (looksLeft.get(record.id) ?? 0) - 1
      looksLeft.set(record.id, left)
      if (left === 0 && record.state === 'deleting') records.delete(record.id)
      else if (left === 0) records.set(record.id, { ...record, state: 'active' })
    }
    const rest = named()
      .filter(({ id }) => id > after)
      .sort((left, right) => (left.id < right.id ? -1 : 1))
    return [200, { records: rest.slice(0, PAGE_SIZE), next: rest[PAGE_SIZE] && rest[PAGE_SIZE - 1]?.id }]
  }

  function answer(method: string, url: URL, token: string, fields: RecordFields | undefined): Answer {
    if (clock.monotonic() - second.start >= 1000) second = { start: clock.monotonic(), calls: 0 }
    if (++second.calls > perSecond) return [429]
    if (provider.isDown) return [503]
    const records = accounts.get(token)
    if (!records) return [401]
    if (method === 'GET') return list(records, url.searchParams.get('name'), url.searchParams.get('after') ?? '')
    const present = records.get(url.pathname.slice('/records/'.length))
    if (method !== 'POST' && present?.state !== 'active') return [present ? 409 : 404]
    const state = method === 'DELETE' ? 'deleting' : 'changing'
    const record = { id: randomUUID(), ...present, ...fields, state } as RemoteRecord
    records.set(record.id, record)
    looksLeft.set(record.id, LOOKS_PER_CHANGE)
    return [202, record]
  }

  const server = createServer((request, response) => {
    const { method = '', url = '', headers } = request
    const token = decodeURIComponent(headers.authorization?.slice('Bearer '.length) ?? '')
    void (method.startsWith('P') ? json(request) : Promise.resolve()).then(
      (fields) => {
        const [status, body = {}] = answer(method, new URL(url, provider.url), token, fields as RecordFields)
        provider.answers.push(status)
        response.writeHead(status, status === 429 ? { 'retry-after': '1' } : {}).end(JSON.stringify(body))
      },
      () => response.writeHead(400).end(),
    )
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')

  const provider: FakeProvider = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    account: (token) => accounts.get(token) ?? (accounts.set(token, new Map()).get(token) as Map<string, RemoteRecord>),
    answers: [],
    isDown: false,
    async stop() {
      server.close().closeAllConnections()
      await once(server, 'close')
    },
  }
  return provider
}
