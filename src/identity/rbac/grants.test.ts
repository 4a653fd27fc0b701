import { expect, test } from 'vitest'
import { audiencesChanged, grantOf, includesAccount } from './grants.js'

const grant = (subjects: object[], role = 'r'): any =>
  grantOf({ metadata: { namespace: 'here' }, roleRef: { kind: 'Role', name: role }, subjects } as never)

test.each([
  [{ kind: 'ServiceAccount', name: 'a' }, true],
  [{ kind: 'ServiceAccount', name: 'a', namespace: 'there' }, false],
  [{ kind: 'User', name: 'system:serviceaccount:here:a' }, true],
  [{ kind: 'User', name: 'here/a' }, false],
  [{ kind: 'Group', name: 'system:serviceaccounts:here' }, true],
  [{ kind: 'Group', name: 'system:serviceaccounts:there' }, false],
  [{ kind: 'Group', name: 'system:serviceaccounts' }, true],
  [{ kind: 'Group', name: 'system:authenticated' }, true],
  [{ kind: 'Group', name: 'system:serviceaccounts:here:more' }, false],
  [{ kind: 'Group', name: 'developers' }, false],
])('%j names here/a: %s', (subject, expected) => {
  expect(
    grant([subject]).audiences.some((audience: string) => includesAccount(audience, { namespace: 'here', name: 'a' })),
  ).toBe(expected)
})

test('an edit of a binding concerns only those who join or leave it, unless its role changes', () => {
  const [a, b, c] = ['a', 'b', 'c'].map((name) => ({ kind: 'ServiceAccount', name })) as [object, object, object]
  expect(audiencesChanged(grant([a, b]), grant([b, c]))).toEqual(['here/a', 'here/c'])
  expect(audiencesChanged(grant([a]), grant([a], 'other'))).toEqual(['here/a'])
  expect(audiencesChanged(grant([a]), undefined)).toEqual(['here/a'])
})

test('little is kept of a RoleBinding with very many subjects, and every edit of it concerns all accounts', () => {
  const crowd = Array.from({ length: 1000 }, (_, at) => ({ kind: 'ServiceAccount', name: `a${at}` }))
  expect(grant(crowd.slice(0, 100)).audiences).toHaveLength(100)
  expect(JSON.stringify(grant(crowd, 'r'.repeat(100_000))).length).toBeLessThan(200)
  expect(audiencesChanged(grant(crowd), grant(crowd.slice(1)))).toEqual(['/'])
  expect(audiencesChanged(grant(crowd), grant([{ kind: 'Group', name: 'system:authenticated' }]))).toEqual(['/'])
  const clusterWide = { metadata: {}, roleRef: { kind: 'ClusterRole', name: 'r' }, subjects: crowd }
  expect(grantOf(clusterWide as never).audiences).toHaveLength(1000)
})
