import type { Socket } from 'node:net'
import { PassThrough } from 'node:stream'
import { expect, test, vi } from 'vitest'
import { createManualClock } from '../testing/manual-clock.js'
import { Connections } from './connections.js'

function setUp() {
  const [clock, warn] = [createManualClock(), vi.fn()]
  const connections = new Connections({ maxConnections: 4, maxWeight: 10, clock, log: { warn } as never })
  const sockets = new Map<string, Socket>()
  /** The first letter of a name is its address. */
  function open(...names: string[]) {
    for (const name of names) {
      const socket = Object.assign(new PassThrough(), { remoteAddress: name[0], remotePort: name }) as never
      sockets.set(name, socket)
      connections.add(socket)
    }
  }
  const begin = (name: string, weight = 1) => connections.begin(connections.find(sockets.get(name)!), weight)
  const closed = () => [...sockets].flatMap(([name, socket]) => (socket.destroyed ? name : []))
  return { clock, warn, connections, open, begin, closed }
}

test('the address with the most connections loses the one that it used least lately, with one warning', () => {
  const { open, begin, closed, warn } = setUp()
  open('a1', 'b1', 'b2', 'b3')
  begin('b1')
  open('b4', 'c1')
  expect([closed(), warn.mock.calls.length, begin('b2')]).toEqual([['b2', 'b3'], 1, undefined])
})

test('the address with the heaviest requests loses the connection that has held the most for longest', async () => {
  const { clock, connections, open, begin, closed } = setUp()
  open('a1', 'b1', 'b2')
  connections.end(begin('a1', 10)!)
  const [own] = [begin('a1', 3), begin('b2', 3)]
  await clock.advance(10)
  begin('b1', 4)
  expect(closed()).toEqual([])
  connections.grow(own!, 1)
  expect(closed()).toEqual(['b2'])
  expect([begin('b1', 11), closed()]).toEqual([undefined, ['b1', 'b2']])
})

test('a request that has been open for a minute is cut when another comes', async () => {
  const { clock, open, begin, closed } = setUp()
  open('a1', 'b1', 'c1')
  begin('a1')
  await clock.advance(60_001)
  expect([begin('b1') !== undefined, closed()]).toEqual([true, ['a1']])
})
