import { parseTemplate, renderTemplate } from 'kube-deputy/template'
import { describe, expect, test } from 'vitest'

const cycle = '{{ $d := dict }}{{ $_ := set $d "d" $d }}'
const doubled = '{{ $l := list 1 }}{{ range 40 }}{{ $l = list $l $l }}{{ end }}'
const forever = '{{ range 9000000000000 }}{{ end }}'
const slowSearch = '{{ regexFindAll "a*b|a" (repeat 200000 "a") -1 }}'

test.each([
  ['steps', forever],
  ['steps', '{{ range 1000 }}{{ $_ := repeat 16000000 "a" }}{{ end }}'],
  ['depth', '{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}'],
  ['depth', `${cycle}{{ $d }}`],
  ['depth', `${cycle}{{ toJson $d }}`],
  ['depth', `${cycle}{{ deepCopy $d }}`],
  ['depth', '{{ fromJson (repeat 100000 "[") }}'],
  ['bytes', '{{ repeat 9000000000 "a" }}'],
  ['bytes', '{{ indent 1000000 (repeat 1000 "\\n") }}'],
  ['bytes', '{{ $s := "a" }}{{ range 64 }}{{ $s = cat $s $s }}{{ end }}'],
  ['bytes', '{{ range 20 }}{{ printf "%1000000d" 1 }}{{ end }}'],
  ['bytes', '{{ randBytes 9000000000 }}'],
  ['items', '{{ until 9000000000 }}'],
  ['items', '{{ repeat 16000000 "<" | html }}'],
  ['items', '{{ seq 9000000000 }}'],
  ['items', '{{ randAlpha 9000000000 }}'],
  ['items', `${doubled}{{ toJson $l }}`],
])('the default %s limit stops %s', async (limit, text) => {
  await expect(renderTemplate(text)).rejects.toMatchObject({ limit, message: expect.stringContaining('exceeded') })
})

describe('memory', () => {
  const limits = { memory: 4 * 2 ** 20 }
  const large = '(repeat 100000 "a")'

  test.each([
    ['a list', `{{ $l := list }}{{ range 200 }}{{ $l = append $l ${large} }}{{ end }}`],
    ["a map's keys", `{{ $d := dict }}{{ range 200 }}{{ $_ := set $d (print . ${large}) 1 }}{{ end }}`],
    ['variables', `{{ $s := ${large} }}`.repeat(200)],
    ['arguments', `{{ list ${large.concat(' ').repeat(200)} | len }}`],
    ['callers', `{{ define "a" }}{{ template "a" ${large} }}{{ end }}{{ template "a" }}`],
    ['ranges', `{{ define "a" }}{{ range list 1 ${large} }}{{ template "a" }}{{ end }}{{ end }}{{ template "a" }}`],
    ['matches', '{{ regexFindAll "." (repeat 20000 "a") -1 | len }}'],
    ['one call', '{{ until 999999 | len }}'],
    ['one parse', '{{ printf "[%s{}]" (repeat 100000 "{},") | fromJson | len }}'],
  ])('counts what is kept in %s', async (_, text) => {
    await expect(renderTemplate(text, {}, { limits })).rejects.toMatchObject({ limit: 'memory' })
  })

  test('does not count what was dropped, and measuring changes no value', async () => {
    const text = `{{ $d := dict "a key that is long" (list "é, and a long text" 1) }}{{ $_ := set $d "self" $d }}
      {{- range $key, $value := omit $d "self" }}{{ range 500 }}{{ $_ := ${large} }}{{ end }}{{ $key }}{{ $value }}{{ end }}
      {{- index $d.self "a key that is long" }}`
    const expected = 'a key that is long[é, and a long text 1][é, and a long text 1]'
    expect(await renderTemplate(text, {}, { limits })).toBe(expected)
  })
})

test('a render can have limits of its own, and reports what it used', async () => {
  const template = parseTemplate('{{ range 1000 }}{{ end }}')
  const usage = { steps: 0, busyMs: 0 }
  await expect(template.render({}, { limits: { steps: 100 }, usage })).rejects.toMatchObject({ limit: 'steps' })
  expect(usage.steps).toBe(101)
  await template.render({}, { usage })
  expect(usage.steps).toBeGreaterThan(1101)
})

test('source and nesting are bounded at parse time', async () => {
  const nested = (depth: number) => `{{${'(print '.repeat(depth)}1${')'.repeat(depth)}}}`
  expect(await renderTemplate(nested(500))).toBe('1')
  await expect(renderTemplate(nested(501))).rejects.toMatchObject({ phase: 'parse', limit: 'depth' })
  await expect(renderTemplate('a'.repeat(2 ** 21 + 1))).rejects.toMatchObject({ limit: 'source' })
  await expect(renderTemplate('{{ 1 }}', {}, { limits: { tokens: 4 } })).rejects.toMatchObject({ limit: 'tokens' })
})

test('heavy real use fits the defaults', async () => {
  const text = `{{ $l := list }}{{ range 3500 }}{{ $l = append $l (dict "name" (printf "c%d" .)) }}{{ end }}`
  expect(await renderTemplate(`${text}{{ uniq $l | toJson | fromJson | len }}`)).toBe('3500')
})

test.each([forever, slowSearch])('time is bounded, and a timer can abort: %s', async (text) => {
  const limits = { steps: Infinity, busyMs: 50 }
  await expect(renderTemplate(text, {}, { limits })).rejects.toMatchObject({ limit: 'busyMs' })
  const options = { limits: { ...limits, busyMs: Infinity }, signal: AbortSignal.timeout(50) }
  await expect(renderTemplate(text, {}, options)).rejects.toMatchObject({ name: 'TimeoutError' })
})

test('an abort ends the wait for a function', async () => {
  const controller = new AbortController()
  const functions = { hang: () => new Promise(() => {}) }
  const rendering = renderTemplate('{{ hang }}', {}, { functions, signal: controller.signal })
  controller.abort(new Error('stop'))
  await expect(rendering).rejects.toBe(controller.signal.reason)
})

test('renders that interleave keep their own limits', async () => {
  const functions = { wait: async () => '' }
  const render = (items: number) =>
    renderTemplate('{{ wait }}{{ until 5 | len }}', {}, { functions, limits: { items } })
  const results = await Promise.allSettled([render(4), render(5), render(4)])
  expect(results.map(({ status }) => status)).toEqual(['rejected', 'fulfilled', 'rejected'])
})
