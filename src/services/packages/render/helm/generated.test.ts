import { expect, test } from 'vitest'
import { documentOf } from './documents.js'
import { keepGenerated, keepGeneratedText } from './generated.js'

const pem = (...lines: string[]) => `-----BEGIN CERTIFICATE-----\n${lines.join('\n')}\n-----END CERTIFICATE-----\n`

test.each([
  ['a password', 'aaaa', 'bbbb', 'old', 'old'],
  ['one with signs', 'a!a a', 'b#"b', 'o;l)d', 'o;l)d'],
  ['one within a text that changed', 'db://a:aaaa@two', 'db://a:bbbb@two', 'db://a:old@one', 'db://a:old@two'],
  [
    'signs within a text',
    'password: a!a\nport: 10000',
    'password: b\nport: 10000',
    'password: o;d\nport: 10000',
    'password: o;d\nport: 10000',
  ],
  ['a certificate, whole', pem('a', 'same'), pem('b', 'same'), pem('o', 'other'), pem('o', 'other')],
  ['a time, whole', '2030-01-02T10:00:01Z', '2030-01-02T10:00:02Z', '2029-05-05T09:30:07Z', '2029-05-05T09:30:07Z'],
  ['nothing of a text of another form', 'first line\nkey: a', 'first line\nkey: b', 'key: o', 'first line\nkey: a'],
])('keeps %s', (_, fresh, again, before, expected) => {
  expect(keepGeneratedText(fresh, again, before)).toBe(expected)
})

test('keeps a checksum only while the configuration is as it was, and finds list items by name', async () => {
  const render = (random: string, host: string, injected: object[] = []) => [
    { kind: 'Secret', metadata: { name: 'a' }, stringData: { password: random, host } },
    {
      kind: 'Pod',
      metadata: { name: 'a', annotations: { checksum: random.repeat(64) } },
      env: [...injected, { name: 'token', value: random }],
    },
  ]
  const before = render('0', 'one', [{ name: 'injected', value: 'other' }])
  const kept = async (host: string) => {
    const [fresh, again] = [render('1', host), render('2', host)].map((each) => each.map(documentOf))
    const documents = await keepGenerated(fresh, again, async ({ kind }) => before.find((each) => each.kind === kind))
    return documents.map(({ value }) => value)
  }
  expect(await kept('one')).toMatchObject([{ data: { password: btoa('0') } }, render('0', 'one')[1]])
  expect(await kept('two')).toMatchObject([
    { data: { password: btoa('0'), host: btoa('two') } },
    { metadata: render('1', 'two')[1].metadata, env: [{ value: '0' }] },
  ])
})

test('a checksum that lookups have made constant stays, if that is asked for', async () => {
  const pod = (sum: string) => ({
    kind: 'Pod',
    metadata: { annotations: { 'checksum/a': sum.repeat(64), commit: sum.repeat(40) } },
  })
  const fresh = [documentOf(pod('1'))]
  const kept = async (options) => (await keepGenerated(fresh, fresh, async () => pod('0'), options))[0].value
  expect(await kept({})).toEqual(pod('1'))
  expect((await kept({ allChecksums: true })).metadata.annotations).toEqual({
    'checksum/a': '0'.repeat(64),
    commit: '1'.repeat(40),
  })
})
