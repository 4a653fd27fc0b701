import { X509Certificate, createPrivateKey } from 'node:crypto'
import { compareSync } from 'bcryptjs'
import { TemplateError, go, parseTemplate, renderTemplate } from 'kube-deputy/template'
import { expect, test, vi } from 'vitest'

test.each([
  ['{{ secret }} {{ .a }}', '<pw> 1'],
  ['{{ printf "%s%v" secret (upper "x") }} {{ secret | len }} {{ and secret 1 }}', '<pwX> <2> <1>'],
  ['{{ $s := secret }}{{ $s }} {{ $s = "x" }}{{ $s }}{{ if true }}{{ $s = secret }}{{ end }} {{ $s }}', '<pw> x <pw>'],
  ['{{ if eq secret "pw" }}yes {{ .a }}{{ end }}', 'yes 1'],
  ['{{ with secret }}{{ . }} {{ $.a }}{{ end }} {{ .a }}', '<pw> 1 1'],
  ['{{ range $k, $v := dict secret 2 }}{{ $k }}{{ $v }}{{ . }}{{ break }}{{ end }} {{ .a }}', '<pw><2><2> 1'],
  ['{{ range until 2 }}{{ . }}{{ with secret }}{{ continue }}{{ end }}{{ end }}', '01'],
  ['{{ define "t" }}{{ . }}{{ $ }}{{ 1 }}{{ end }}{{ template "t" secret }} {{ template "t" 2 }}', '<pw><pw>1 221'],
  [
    '{{ $d := dict }}{{ $l := list $d }}{{ $_ := set $d "k" secret }}{{ $d.k }} {{ $l }} {{ .a }}',
    '<pw> <[map[k:pw]]> 1',
  ],
  ['{{ $d := dict "x" 1 }}{{ $_ := mustMerge (dict "in" $d) (dict "in" (dict "k" secret)) }}{{ $d.k }}', '<pw>'],
  ['{{ (semver (print "1.0.0-" secret)).Prerelease }}', '<pw>'],
])('what depends on a sensitive function is known in %s', async (text, expected) => {
  const functions = { secret: { params: [], sensitive: true, call: async () => 'pw' } }
  const escape = (printed, _action, _context, isSensitive) => (isSensitive ? `<${printed}>` : printed)
  expect(await renderTemplate(text, { a: 1 }, { functions, escape })).toBe(expected)
})

test.each([
  ['{{ fail secret }}', /error calling fail: the cause is withheld/],
  ['{{ secret | mustToDate "2006" }}', /error calling mustToDate: the cause is withheld/],
  ['{{ range secret }}{{ end }}', /over a secret string$/],
  ['{{ print secret (fail "why") }}', /error calling fail: why$/],
])('the error of %s quotes no sensitive value', async (text, message) => {
  const functions = { secret: { params: [], sensitive: true, call: () => 'hunter2' } }
  await expect(renderTemplate(text, {}, { functions })).rejects.toThrow(message)
})

test('renders share a parse but not a context', async () => {
  const template = parseTemplate<string>('{{ who "a" }}{{ who "b" }}', {
    functions: { who: { params: ['string'], call: async (context, suffix: string) => context + suffix } },
  })
  const outputs = await Promise.all(['1', '2'].map((context) => template.render(null, { context })))
  expect(outputs).toEqual(['1a1b', '2a2b'])
})

test("typed functions override Sprig's, and fail as Go's do", async () => {
  const functions = { upper: { params: ['int'], rest: 'string', call: (_: unknown, n: number) => n + 1 } } as const
  const render = (text: string) => renderTemplate(text, {}, { functions })
  expect(await render('{{ upper 1 "a" | typeOf }}')).toBe('int64')
  await expect(render('{{ upper }}')).rejects.toThrow('wrong number of args for upper: want at least 1 got 0')
  await expect(render('{{ 1 | upper 1 }}')).rejects.toThrow('wrong type for value; expected string; got int')
})

test('bytes and numbers cross the border intact', async () => {
  const seen = vi.fn()
  const functions = {
    same: (value: unknown) => value,
    see: { params: ['bytes', 'exact', 'any'], call: seen },
    marked: () => [go.float(1), go.int(1), 1, 2n ** 62n, go.nilMap, Uint8Array.of(255)],
    toJSON: 'toJson',
  } as const
  const text = '{{ b64dec "/8Op" | same | b64enc }} {{ marked | printf "%#v" }} {{ toJSON 1 }}'
  expect(await renderTemplate(`${text}{{ $_ := see "\\xff" (list 1 1.0) (list 1 1.5) }}`, {}, { functions })).toBe(
    '/8Op []interface {}{1, 1, 1, 4611686018427387904, map[string]interface {}(nil), "\\xff"} 1',
  )
  expect(seen).toHaveBeenCalledWith(undefined, Buffer.of(255), [1n, 1], [1, 1.5])
})

test('errors carry their place and cause', async () => {
  const cause = new Error('gone')
  const failed = renderTemplate('a\né {{ load }}', {}, { name: 'n', functions: { load: () => Promise.reject(cause) } })
  const error = await failed.catch((thrown: unknown) => thrown)
  expect(error).toBeInstanceOf(TemplateError)
  expect(error).toMatchObject({ phase: 'execute', line: 2, column: 6, offset: 7, cause })
  await expect(failed).rejects.toThrow('template: n:2:6: executing "n" at <load>: error calling load: gone')
  await expect(renderTemplate('\n{{ no }}')).rejects.toMatchObject({ phase: 'parse', line: 2, column: 3 })
})

test('denied functions fail when called, under any name', async () => {
  vi.stubEnv('TEMPLATE_TEST', 'set')
  for (const name of ['env', 'expandenv', 'getHostByName']) {
    const message = `use of denylisted template function: function '${name}' is considered a security risk`
    await expect(renderTemplate(`{{ ${name} "localhost" }}`)).rejects.toThrow(message)
  }
  const options = { deny: ['upper'], allow: ['env', 'expandenv'], functions: { shout: 'upper' } } as const
  await expect(renderTemplate('{{ shout "a" }}', {}, options)).rejects.toThrow("function 'upper' is not allowed")
  const text = '{{ if false }}{{ upper "a" }}{{ end }}{{ env "TEMPLATE_TEST" }} {{ expandenv "${TEMPLATE_TEST}!" }}'
  expect(await renderTemplate(text, {}, options)).toBe('set set!')
})

test('actions can be inspected, and their output escaped', async () => {
  const text = `{{ $a := 1 }}{{ if $a }}'{{- print (lower "'") | upper -}} '{{ end }}`
  const template = parseTemplate(text, { escape: (printed) => printed.replaceAll("'", "''") })
  const print = template.actions[2]!
  expect(template.actions.map(({ kind }) => kind)).toEqual(['assign', 'if', 'print'])
  expect(text.slice(print.start, print.end)).toBe(`{{- print (lower "'") | upper -}}`)
  expect(print.functions).toEqual(['print', 'lower', 'upper'])
  expect(print.commands.map(({ start, end }) => text.slice(start, end))).toEqual([`print (lower "'")`, 'upper'])
  expect(await template.render()).toBe("''''")
})

test("only the caller's data is reachable, and only as a copy", async () => {
  class Account {
    name = 'a'
    close = () => 'closed'
    get token() {
      return this.name
    }
  }
  const data = { account: new Account(), map: { a: 1 }, double: (n: number) => n * 2 }
  const text = '{{ .account }} {{ .account.token }} {{ set .map "b" 2 }} {{ call .double 2 }}'
  expect(await renderTemplate(text, data)).toBe('map[name:a] <no value> map[a:1 b:2] 4')
  expect(data.map).toEqual({ a: 1 })
  await expect(renderTemplate('{{ .double.constructor }}', data)).rejects.toThrow("can't evaluate field constructor")
})

test('a BOM and CRLF pass through, and the clock can be set', async () => {
  const text = '\ufeffa\r\n{{ now\r\n| unixEpoch -}}\r\n!'
  expect(await renderTemplate(text, {}, { now: () => 5000 })).toBe('\ufeffa\r\n5!')
})

test.each([
  [{ missingKey: 'nil' }, 'unknown missingKey'],
  [{ limits: { step: 1 } }, 'unknown limit'],
  [{ limits: { steps: NaN } }, 'must be a number'],
  [{ functions: { 'a-b': 'upper' } }, 'not a valid identifier'],
  [{ functions: { a: 'absent' } }, 'not a standard function'],
])('refuses the options %j', (options: any, message) => {
  expect(() => parseTemplate('', options)).toThrow(message)
})

test('certificates, keys and hashes verify', async () => {
  const text = `{{ $ca := genCAWithKey "a,O=b" 2 (genPrivateKey "ed25519") }}
    {{ $leaf := genSignedCertWithKey "leaf" (list "10.0.0.1" "::1") (list "a.test") 1 $ca (genPrivateKey "ecdsa") }}
    {{ list $ca.Cert $leaf.Cert $leaf.Key (genPrivateKey "dsa") (bcrypt "é") | toJson }}`
  const [caPem, leafPem, key, dsa, hash] = JSON.parse(await renderTemplate(text, {}, { now: () => 0 }))
  const [ca, leaf] = [new X509Certificate(caPem), new X509Certificate(leafPem)]
  expect([ca.ca, ca.subject, leaf.ca]).toEqual([true, 'CN=a\\,O=b', false])
  expect([leaf.checkIssued(ca), leaf.verify(ca.publicKey), leaf.checkPrivateKey(createPrivateKey(key))]).not.toContain(
    false,
  )
  expect(leaf.subjectAltName).toBe('DNS:a.test, IP Address:10.0.0.1, IP Address:0:0:0:0:0:0:0:1')
  expect(Date.parse(leaf.validTo)).toBe(86_400_000)
  expect(createPrivateKey(dsa).asymmetricKeyType).toBe('dsa')
  expect(compareSync('é', hash)).toBe(true)
})
