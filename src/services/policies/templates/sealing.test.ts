import { createDecipheriv } from 'node:crypto'
import fc from 'fast-check'
import { expect, test, vi } from 'vitest'
import { parseManifests } from '../../../support/manifests/index.js'
import { offlineSource } from '../../../tools/render/offline.js'
import { POLICY_GROUP } from '../api.js'
import { CIPHERTEXT, encrypt } from '../encryption.js'
import { createCompiler } from './compiler.js'
import { emitYaml } from './yaml/emit.js'
import { jsonNumber, parseDocument } from './yaml/parse.js'

const cipher = { key: Buffer.alloc(32, 'k'), iv: Buffer.alloc(16, 'i').toString('base64') }
const hub = (pipeline: string) => `{{hub ${pipeline} hub}}`
const base64 = (text: string) => Buffer.from(text).toString('base64')
const ENCODED = 'fromSecret "" "db" "password"'
const PASSWORD = `(${ENCODED} | base64dec)`
const SECRET = '(lookup "v1" "Secret" "" "db")'
const LOOKED_UP = `(${SECRET}.data.password | b64dec)`
const policy = (spec: object, kind = 'ConfigurationPolicy') => ({ apiVersion: `${POLICY_GROUP}/v1`, kind, spec })

async function render(definition, password = 'hunter2', dialect = {}, cipherOf = async () => cipher): Promise<any> {
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' }, stringData: { password } }
  const source = offlineSource(parseManifests(JSON.stringify(secret), 'objects'), 'ns')
  const result = await createCompiler(dialect)(definition)!.render({
    scope: { source, cluster: 'east', confinedTo: 'ns', lists: new Set() },
    policy: { name: 'p', namespace: 'ns' },
    clusterLabels: undefined,
    cipher: cipherOf,
    signal: undefined,
  })
  return 'failure' in result ? result.failure : result.definition
}

function decrypt(text: string) {
  return text.replace(CIPHERTEXT, (ciphertext) => {
    const decipher = createDecipheriv('aes-256-cbc', cipher.key, Buffer.from(cipher.iv, 'base64'))
    const bytes = Buffer.from(ciphertext.split(':')[1]!, 'base64')
    return Buffer.concat([decipher.update(bytes), decipher.final()])
      .toString()
      .replaceAll('\n', '\\n')
  })
}

/** What a cluster's agent makes of a field. */
async function arrives(text: string, password?: string) {
  const rendered = await render(policy({ 'object-templates': [{ value: text }] }), password)
  expect(JSON.stringify(rendered)).not.toMatch(/hunter2|aHVudGVyMg|cannot be encrypted/)
  const [template] = rendered.spec['object-templates']
  return (parseDocument(decrypt(`${emitYaml(template)}\n`), { number: jsonNumber }) as { value: unknown }).value
}

test.each<[string, unknown, string?]>([
  [hub(`printf "app:%s@db" ${PASSWORD} | base64enc`), base64('app:hunter2@db')],
  [hub(`$p := ${PASSWORD}`) + `https://app:${hub('$p')}@db/${hub('$p')}/path`, 'https://app:hunter2@db/hunter2/path'],
  [hub(`$p := ${ENCODED}`) + hub('$p'), base64('hunter2')],
  [hub(`if eq ${PASSWORD} "x"`) + `yes${hub('else')}no${hub('end')}`, 'yes', 'x'],
  [hub(`eq ${PASSWORD} "x" | toString | toBool`), true, 'x'],
  [hub(`${PASSWORD} | protect`), 'hunter2'],
  [hub('"hunter2" | protect | upper'), 'HUNTER2'],
  [`${hub(`${PASSWORD} | protect`)}/path`, 'hunter2/path'],
  [hub('(copySecretData "" "db" | fromJson).password | b64dec'), 'hunter2'],
  [hub(`${PASSWORD} | toInt`), 5432, '5432'],
  [hub(PASSWORD), '007', '007'],
  [hub(PASSWORD), "it's: #1", "it's: #1"],
  [hub(`${PASSWORD} | toLiteral`), { a: [1, 'hunter2'] }, '{"a": [1, "hunter2"]}'],
  [`key:\n  ${hub(`${PASSWORD} | autoindent`)}\n`, 'key:\n  hunter2\n    two\n', 'hunter2\n  two'],
  [hub(PASSWORD), '', ''],
  [hub(LOOKED_UP), 'hunter2'],
  [hub(`${SECRET}.data | toJson | toLiteral`), { password: base64('hunter2') }],
  [hub('range (lookup "v1" "Secret" "" "").items') + hub('.data.password') + hub('end'), base64('hunter2')],
  [hub('("db" | lookup "v1" (print "Sec" "ret") "").data.password'), base64('hunter2')],
])('%j arrives intact and encrypted', async (text, expected, password) => {
  expect(await arrives(text, password)).toEqual(expected)
})

test('whatever a Secret holds, the agent gets what the same template gives in the clear', async () => {
  const text = fc.string({ unit: fc.constantFrom(...Array.from(`an0=/'":#{[,-&|\\\t\n😀 `)), maxLength: 8 })
  const shapes = fc.constantFrom('@', 'x @', '@/y', '@@', '@ | toJson', 'a: "@"\nb \n', '  @\n')
  await fc.assert(
    fc.asyncProperty(text, shapes, async (password, shape) => {
      const withValue = (value: string) =>
        shape.includes('|') ? hub(shape.replace('@', value)) : shape.replaceAll('@', hub(`${value} | autoindent`))
      const clear = await render({ value: withValue(LOOKED_UP) }, password, { plainSecretLookups: true })
      fc.pre('value' in clear && Object.keys(clear).length === 1)
      expect(await arrives(withValue(PASSWORD), password)).toEqual(clear.value)
    }),
    { seed: 1, numRuns: 200 },
  )
})

test('raw object templates keep their lines', async () => {
  const raw = `- data:\n    url: 'x:${hub(PASSWORD)}'\n    name: ${hub('.ManagedClusterName')}\n`
  const { spec } = await render(policy({ 'object-templates-raw': raw }))
  expect(spec['object-templates-raw']).toBe(`- data:\n    url: 'x:${encrypt(cipher, 'hunter2')}'\n    name: east\n`)
})

test('direct uses give the ciphertexts that the original gives, even of bytes that are not text', async () => {
  const definition = { a: hub(ENCODED), b: hub('copySecretData "" "db"'), c: hub('"/wo=" | b64dec | protect') }
  const a = encrypt(cipher, base64('hunter2'))
  expect(await render({ b: hub('copySecretData "" "db" | toLiteral') })).toEqual({ b: { password: a } })
  expect(await render(definition)).toEqual({ a, b: { password: a }, c: encrypt(cipher, Buffer.of(0xff, 0x0a)) })
})

test.each<[object, string, string?]>([
  [{ data: { [hub(PASSWORD)]: 1 } }, 'it is a key'],
  [{ metadata: { name: hub(PASSWORD) } }, 'agents decrypt only'],
  [policy({ severity: hub(PASSWORD) }), 'agents decrypt only'],
  [policy({ subscription: { channel: hub(PASSWORD) } }, 'OperatorPolicy'), 'agents decrypt only'],
  [{ a: hub(`${PASSWORD} | toLiteral`) }, 'does not give valid YAML', '{hunter2: 1, hunter2: 2}'],
  [{ a: hub(`${PASSWORD} | trunc 1`) }, 'it is not text', 'é'],
  [{ a: `k: ${hub(ENCODED)} ${hub(PASSWORD)}` }, 'encrypted already', "hunter2's"],
  [{ a: hub(`repeat 100000 (print ${PASSWORD} "\\n")`) }, 'larger than 2 MiB'],
  [{ a: hub(`fail ${PASSWORD}`) }, 'the cause is withheld'],
  [{ a: hub(`fail ${LOOKED_UP}`) }, 'the cause is withheld'],
  [{ a: hub('fail (lookup "v1" "Secret" "" "" | toJson)') }, 'the cause is withheld'],
  [{ a: hub(`index (dict) ${LOOKED_UP}`) }, 'finds no usable value'],
  [{ a: hub(`${SECRET}.data.pasword | b64dec`) }, 'no entry for key "pasword"'],
  [{ metadata: { name: hub(LOOKED_UP) } }, 'agents decrypt only'],
  [{ a: hub(`fromConfigMap "" ${PASSWORD} "k"`) }, 'the cause is withheld'],
  [{ a: hub(`print ${PASSWORD} (fromSecret "" "absent" "k")`) }, 'secrets "absent" not found'],
])('%j fails, and the error holds no secret', async (definition, cause, password) => {
  const failure = await render(definition, password)
  expect(failure).toMatchObject({ cause: expect.stringContaining(cause) })
  expect(JSON.stringify(failure)).not.toMatch(/hunter2|aHVudGVyMg/)
})

test.each([
  [hub(ENCODED), 1],
  [hub(`$x := copySecretData "" "db"`), 1],
  [hub(LOOKED_UP), 1],
  [hub(`if ${SECRET}`) + 'there' + hub('end'), 0],
  [hub('print "fromSecret protect"'), 0],
])('%s asks for a key %i times', async (text, times) => {
  const cipherOf = vi.fn(async () => cipher)
  await render({ a: text }, undefined, undefined, cipherOf)
  expect(cipherOf).toHaveBeenCalledTimes(times)
})
