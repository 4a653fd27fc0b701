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
