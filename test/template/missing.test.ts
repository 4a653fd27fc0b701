import { go, renderTemplate } from 'kube-deputy/template'
import { expect, test } from 'vitest'

const data = { m: { a: 'x', empty: '', off: false, nil: null }, labels: go.stringMap({ a: 'x' }), none: [] }
const functions = {
  setting: (key: string) => go.missing('', `there is no setting "${key}"`),
  secret: { params: [], sensitive: true, call: () => ({ pw: 'hunter2' }) },
}
const render = (text: string, missingValues?: 'allow' | 'refuse') =>
  renderTemplate(text, data, { functions, missingValues })

/** `@` stands for each way of missing something. */
const SOURCES = [
  '.m.typo',
  '.typo.deep',
  '(index .m "typo")',
  '(index .labels "typo")',
  '(get .m "typo")',
  '(setting "typo")',
]
const each = (texts: string[]) => texts.flatMap((text) => SOURCES.map((source) => text.replaceAll('@', source)))

test.each([
  ...each([
    '{{ @ }}',
    '{{ @ | quote }}',
    '{{ @ | int }}',
    '{{ @ | b64enc }}',
    '{{ @ | toJson }}',
    '{{ @ | toString | upper | trim }}',
    '{{ printf "%s-x" @ | default "d" }}',
    '{{ $v := @ }}{{ if true }}{{ $v }}{{ end }}',
    '{{ and @ "x" }}',
    '{{ or "" @ }}',
    '{{ "" | default @ }}',
    '{{ ternary @ "no" true }}',
    '{{ coalesce "" @ }}',
    '{{ dict "k" @ | toJson }}',
    '{{ dict @ 1 | toJson }}',
    '{{ (dict "k" @).k }}',
    '{{ list "a" @ | join "," }}',
    '{{ append (list "a") @ | reverse | first }}',
    '{{ range list @ }}{{ . }}{{ end }}',
    '{{ $in := dict }}{{ $out := dict "in" $in }}{{ $_ := set $in "k" @ }}{{ toJson $out }}',
    '{{ merge (dict) (dict "k" (int @)) | toJson }}',
    '{{ range until (int @) }}x{{ end }}',
    '{{ with add 1 @ }}{{ . }}{{ end }}',
    '{{ define "t" }}{{ . }}{{ end }}{{ template "t" @ }}',
    '{{ (toDate "2006" (toString @)).Year }}',
  ]),
  '{{ index .m "typo" "deep" }}',
  '{{ secret.typo }}',
  '{{ index secret "typo" }}',
])('%s fails, and names the key', async (text) => {
  // What follows the place, which quotes the action.
  await expect(render(text, 'refuse')).rejects.toThrow(/>: .*"typo"/)
})

test.each([
  ...each([
    '{{ if @ }}a{{ else }}b{{ end }}',
    '{{ with @ }}{{ . }}{{ else }}b{{ end }}',
    '{{ not @ }} {{ empty @ }} {{ eq @ "x" }} {{ kindIs "string" @ }}',
    '{{ @ | default "d" | upper }} [{{ @ | default "" }}]',
    '{{ @ | int | default 3 }}',
    '{{ or @ "d" }} {{ coalesce @ "d" }} {{ ternary "yes" @ true }}',
    '{{ if gt (int @) 0 }}a{{ end }}{{ toString @ | lower | contains "x" }}',
    '{{ $v := @ }}{{ $v = "x" }}{{ $v }}',
    '{{ $d := dict "k" @ "b" false }}{{ $d.b }} {{ $d.k | default "d" }} {{ len $d }} {{ omit $d "k" | toJson }}',
    '{{ $d := dict "k" @ }}{{ $_ := set $d "k" 1 }}{{ $_ := set $d "e" "" }}{{ toJson $d }}',
    '{{ list "a" @ | compact | join "," }}',
    '{{ define "t" }}{{ if .opt }}{{ .opt }}{{ end }}{{ .n }}{{ end }}{{ template "t" dict "opt" @ "n" 0 }}',
  ]),
  '{{ range .typo }}x{{ else }}none{{ end }}',
  '{{ merge (dict "a" 1) .typo | toJson }} {{ dig "typo" "d" .m }} {{ hasKey .m "typo" }}',
  '[{{ .m.empty }}] {{ .m.off }} {{ .m.nil | toJson }} {{ toJson .m }} [{{ index .m "empty" }}]',
  '{{ int "010" }} {{ add "1" 2.5 }} {{ float64 "1e3" }} {{ fromJson "null" | toJson }} {{ b64dec "YQ==" }}',
])('%s gives what Go gives', async (text) => expect(await render(text, 'refuse')).toBe(await render(text)))

test.each([
  ['{{ int "three" }}', 'int was given a value that is not a number'],
  ['{{ mul 2 "1O" }}', 'mul was given a value that is not a number'],
  ['{{ atoi "1.5" }}', 'atoi was given a value that is not a number'],
  ['{{ b64dec "YQ=" }}', 'b64dec was given illegal base64 data at input byte 3'],
  ['{{ fromJson "{" | toJson }}', 'fromJson was given text that is not JSON'],
  ['{{ first .none | quote }}', 'first was given an empty list'],
  ['{{ .m.nil }}', 'there is no value'],
])('%s fails too', (text, message) => expect(render(text, 'refuse')).rejects.toThrow(message))

test('a key that depends on a secret is not named', async () => {
  for (const text of ['{{ index .m secret.pw }}', '{{ setting secret.pw }}', '{{ index .m secret.pw "deep" }}'])
    await expect(render(text, 'refuse')).rejects.toThrow(/^(?!.*hunter2).*finds no usable value/)
})

test('a long key is cut short', () =>
  expect(render('{{ index .m (repeat 100000 "k") }}', 'refuse')).rejects.toThrow(/key "k{400,512}\.\.\., and/))

test('a misspelt mode is refused', () => expect(render('', 'refuses' as never)).rejects.toThrow('use allow or refuse'))
