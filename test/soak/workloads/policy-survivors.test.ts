import { expect, test } from 'vitest'
import { Survivors } from './policy-survivors.js'

const policy = (uid: string) => ({
  apiVersion: 'v1',
  kind: 'Policy',
  metadata: { name: 'p', uid, resourceVersion: '' },
})

test.each<[string, string[], (survivors: Survivors, wait: (ms: number) => void) => unknown]>([
  ['for no reason', ['p'], () => {}],
  ['with its root', [], (s) => s.excuse('p')],
  ['for a reason that has passed', ['p'], (s) => [s.excuse('p'), s.caughtUp(['p'])]],
  ['after a short gap', ['p'], (s, wait) => [s.openGap('p'), wait(500), s.closeGap('p'), wait(20_000)]],
  ['after a long gap', [], (s, wait) => [s.openGap('p'), wait(10_000)]],
])('a replica that is replaced %s counts as %j', (_name, lost, history) => {
  let now = 0
  const survivors = new Survivors(() => now)
  survivors.losses([policy('first')])
  history(survivors, (ms) => (now += ms))
  expect(survivors.losses([policy('second')])).toEqual(lost)
})
