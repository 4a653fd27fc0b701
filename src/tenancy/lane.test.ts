import { expect, test } from 'vitest'
import { Lane } from './lane.js'

function laneOf(width: number) {
  const clock = { ms: 0, now: () => clock.ms, monotonic: () => clock.ms, after: () => () => {} }
  return { clock, lane: new Lane(clock, width) }
}

test('tenants share the lane by time, so a slow one gets fewer turns', () => {
  const { clock, lane } = laneOf(1)
  const costs = { slow: 3_600_000, quick: 360_000 }
  const tickets = Object.keys(costs).flatMap((tenant) => Array.from({ length: 30 }, () => lane.join(tenant)))
  const turns = { slow: 0, quick: 0 }
  for (let turn = 0; turn < 22; turn++) {
    const granted = tickets.filter(({ state }) => state === 'granted')
    expect(granted).toHaveLength(1)
    const tenant = granted[0].place.namespace
    turns[tenant]++
    clock.ms += costs[tenant]
    granted[0].end()
  }
  expect(turns).toEqual({ slow: 2, quick: 20 })
})

test('one tenant does not fill a wide lane, and a ticket that is given up is never granted', () => {
  const { lane } = laneOf(2)
  const [first, abandoned, third] = [lane.join('a'), lane.join('a'), lane.join('a')]
  expect([first.state, abandoned.state, lane.join('b').state]).toEqual(['granted', 'waiting', 'granted'])
  abandoned.end()
  first.end()
  expect([abandoned.state, third.state, lane.length]).toEqual(['over', 'granted', 0])
})
