import { expect, test } from 'vitest'
import { chooseIv, encrypt, LAST_ROTATED, newKeySecret, planKey, summarizeKey } from './encryption.js'

const DAY = 86_400_000
const now = Date.parse('2026-03-01T00:00:00Z')
const key = Buffer.alloc(32, 'k').toString('base64')
const plan = (rotated: string | undefined, data: object, annotations: object = {}): any =>
  planKey({ metadata: { annotations: { [LAST_ROTATED]: rotated, ...annotations } }, data } as never, 30 * DAY, now)

test('ciphertext is what openssl enc -aes-256-cbc gives', () => {
  const cipher = { key: Buffer.alloc(32, 'k'), iv: Buffer.alloc(16, 'i').toString('base64') }
  expect(encrypt(cipher, 'x')).toBe('$ocm_encrypted:PxRhR0fV3TWiRjWmFpHELg==')
  expect(encrypt(cipher, '')).toBe('')
})

test('a new key Secret has the stored form', () => {
  expect(newKeySecret('east', now + 123)).toEqual({
    metadata: {
      namespace: 'east',
      name: 'policy-encryption-key',
      labels: { 'cluster.open-cluster-management.io/backup': 'policy' },
      annotations: { 'policy.open-cluster-management.io/last-rotated': '2026-03-01T00:00:00Z' },
    },
    data: { key: expect.stringMatching(/^.{43}=$/) },
  })
})

test('the first valid IV is kept', () => {
  const iv = Buffer.alloc(16, 1).toString('base64')
  expect(chooseIv(undefined, 'c2hvcnQ=', iv)).toBe(iv)
  expect(Buffer.from(chooseIv('not base64'), 'base64')).toHaveLength(16)
})

test('a young key waits for its day', () => {
  expect(plan('2026-02-28T00:00:00Z', { key, previousKey: '' })).toEqual({ action: 'wait', dueInMs: 29 * DAY })
})

test("a key without a stamp is rotated if it has the propagator's label, and is otherwise somebody else's", () => {
  const { metadata, data } = newKeySecret('east', now)
  const actionFor = (labels) => planKey(summarizeKey({ metadata: { labels }, data } as never), 30 * DAY, now).action
  expect([actionFor(metadata?.labels), actionFor({})]).toEqual(['rotate', 'foreign'])
})

test.each(['', 'March 1 2026', '2026-01-30T00:00:00Z'])('a key stamped %s is rotated', (stamp) => {
  const { action, secret } = plan(stamp, { key, other: 'a2VwdA==' })
  expect([action, secret.metadata.annotations[LAST_ROTATED]]).toEqual(['rotate', '2026-03-01T00:00:00Z'])
  expect(secret.data).toEqual({ key: expect.not.stringContaining(key), previousKey: key, other: 'a2VwdA==' })
})

test('an invalid key is rotated away, and an invalid previous key blanked', () => {
  expect(plan('2026-02-28T00:00:00Z', { key: 'YQ==' })).toMatchObject({
    action: 'rotate',
    secret: { data: { previousKey: '' } },
  })
  expect(plan('2026-02-28T00:00:00Z', { key, previousKey: 'YQ==' })).toMatchObject({
    action: 'repair',
    secret: { data: { key, previousKey: '' } },
  })
})

const LONG = 'a'.repeat(100_000)

test.each([
  ['wait', {}, { key, previousKey: key, other: LONG }],
  ['rotate', {}, { key: LONG }],
  ['rotate', {}, undefined],
  ['rotate', { [LAST_ROTATED]: LONG }, { key }],
  ['repair', { other: LONG }, { key, previousKey: LONG }],
  ['none', { 'policy.open-cluster-management.io/disable-rotation': 'true' }, { key: LONG }],
])('the summary of a large key Secret is small, and still says %s (%#)', (action, more, data) => {
  const annotations = { [LAST_ROTATED]: '2026-02-28T00:00:00Z', ...more }
  const secret: any = { metadata: { annotations, finalizers: [LONG] }, data }
  const summary = summarizeKey(secret)
  expect([secret, summary].map((each) => planKey(each, 30 * DAY, now).action)).toEqual([action, action])
  expect(JSON.stringify(summary).length).toBeLessThan(400)
})

test('rotation can be turned off', () => {
  expect(plan(undefined, {}, { 'policy.open-cluster-management.io/disable-rotation': 'True' })).toEqual({
    action: 'none',
  })
})
