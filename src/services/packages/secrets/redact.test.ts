import fc from 'fast-check'
import { expect, test } from 'vitest'
import { createRedactor } from './redact.js'

const redactor = (...entries: (string | Buffer)[]) =>
  createRedactor(
    entries.map((entry) => Buffer.from(entry)),
    ['retail', 'shop'],
  )

test.each([
  ['port: 1024\npin: 4711', 'a.yaml: | 1024 | pin: 4711 | = found', 'a.yaml: | 1024 | pin: [redacted] | = found'],
  [
    'password: 987654321',
    'values/0-db.yaml:\n  1 | password: 987654321',
    'values/0-db.yaml:\n  1 | password: [redacted]',
  ],
  [
    'password: *S3CRET-pw',
    "yaml: unknown anchor 'S3CRET-pw' referenced",
    "yaml: unknown anchor '[redacted]' referenced",
  ],
  ['password: *open sesame', "unknown anchor 'open' referenced", "unknown anchor '[redacted]' referenced"],
  [
    'password: opensesame',
    'line 2: cannot unmarshal !!str `openses...`',
    'line 2: cannot unmarshal !!str `[redacted]`',
  ],
  ['password: opensesame', 'cut at opense...', 'cut at [redacted]...'],
  ['password:hunter', 'got hunter.', 'got [redacted].'],
  ['a: hunter # a note', 'got hunter.', 'got [redacted].'],
  [
    '{"db":{"pin":123,"user":"anne"}}',
    'db.pin: Invalid value: 123: for anne',
    'db.pin: Invalid value: [redacted]: for [redacted]',
  ],
  ['db: {user: anne, list: [left, right]}', 'user anne, right', 'user [redacted], [redacted]'],
  ['export TOKEN=hunter', 'got hunter', 'got [redacted]'],
  ['url: postgres://ann:hunter2@db/x', 'refused hunter2', 'refused [redacted]'],
  [
    'key: |\n  first line\n  second',
    'Invalid value: "first line\\nsecond\\n"',
    'Invalid value: "[redacted]\\n[redacted]\\n"',
  ],
  ['pin: 1234567', 'float64 1.234567e+06', 'float64 [redacted]'],
  ['pin: 0123456', 'int 42798', 'int [redacted]'],
  ['password: aHVudGVy', 'got hunter', 'got [redacted]'],
  ['hunter2!!', 'got hunter2!! twice', 'got [redacted] twice'],
  ['a!@#$%^', 'got a!@#$%^ twice', 'got [redacted] twice'],
  ['hunter', 'bytes [104 117 110 116 101 114]', 'bytes [[redacted]]'],
  ['hunter', `header ${btoa('ann:hunter')} refused`, 'header [redacted] refused'],
  [Buffer.from('\uFEFFa: hunter\r\n', 'utf16le'), 'got hunter', 'got [redacted]'],
  [Buffer.from([255, 1, 200, 3, 9, 250, 7]), 'got /wHIAwn6Bw==', 'got /[redacted]'],
])('takes %j out of %j', (entry, message, expected) => {
  const redact = redactor(entry)
  expect([redact(message), redact(expected)]).toEqual([expected, expected])
})

test('keeps files, lines, keys, kinds, the names of the App, and values that say nothing', () => {
  const redact = redactor(
    'kind: Deployment\nenabled: true\nreplicas: 1\nport: 1024\nenv: prod\nzone: in\nformat: json\nname: shop\nwhere: "retail"',
  )
  const message =
    'Deployment retail/shop: values/0-prod.yaml:1024:1, line 1024, document 1: "enabled" is true in 1 of 1 replicas; unknown field "form"\n 1024 | enabled: true'
  expect(redact(message)).toBe(message)
  expect(redact('prod on 1024')).toBe('[redacted] on [redacted]')
})

test('leaves no six characters of a password, however it is saved and quoted', () => {
  const word = fc.stringMatching(/^[a-zA-Z\d]{6,12}$/).filter((text) => /[g-z]/i.test(text))
  const sign = fc.constantFrom(...'"\'\\ \n\t<&%/é\u2028#:,{-'.split(''))
  const password = fc.tuple(word, sign, word).map((parts) => parts.join(''))
  const savings = [String, (text) => `password: ${JSON.stringify(text)}\n`, (text) => JSON.stringify({ a: [text] })]
  const ascii = (text) => text.replace(/[^ -~]|[<&]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`)
  const quotings = [
    String,
    JSON.stringify,
    encodeURIComponent,
    (text) => ascii(JSON.stringify(text)),
    (text) => JSON.stringify(JSON.stringify(text)),
    (text) => `'${text.replaceAll("'", "''")}'`,
    (text) => text.toUpperCase(),
    (text) => text.replaceAll(/\s+/g, ' '),
    (text) => `\`${text.slice(0, 7)}...\``,
    (text) => Buffer.from(text).toString('base64'),
    (text) => Buffer.from(`x:${text}`).toString('base64'),
    (text) => Buffer.from(text).toString('hex'),
  ]
  const hides = (value, save, quote) => {
    const quoted = quote(value)
    const said = redactor(save(value))(`a.yaml:3: = ${quoted} ;`)
    expect(said).toMatch(/^a\.yaml:3: /)
    for (const part of quoted.match(/[a-z\d]{6}/gi) ?? []) expect(said.replaceAll('[redacted]', '')).not.toContain(part)
  }
  const property = fc.property(password, fc.constantFrom(...savings), fc.constantFrom(...quotings), hides)
  fc.assert(property, { seed: 1, numRuns: 2000 })
})

test('says only where the fault is when there is too much to search for', () => {
  expect(redactor('x'.repeat(5 << 20))('a.yaml:3: bad "value"')).toMatch(/^\[withheld.*\] a\.yaml:3$/)
})

test("keeps an object's name that a value only mentions, an annotation's, and the names in a kubeconfig", () => {
  const kubeconfig = 'contexts:\n- name: production\nclusters: []\nusers:\n- name: admin\n  user:\n    token: hunter'
  const redact = redactor('url: http://shop-long-registry:5000\nby: kube-deputy\ndb: orders-database', kubeconfig)
  const message = 'Service retail/shop-long-registry in production: admin may add packages.kube-deputy.dev/adopt'
  expect(redact(message)).toBe(message)
  expect(redact('Service retail/orders-database, hunter')).toBe('Service retail/[redacted], [redacted]')
})
