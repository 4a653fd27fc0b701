import fc from 'fast-check'
import { renderTemplate } from 'kube-deputy/template'
import { expect, test } from 'vitest'
import { standardFunctions } from '../../src/template/functions/table.js'
import { Generator } from './generator.js'
import { renderHere } from './oracle.js'

// `renderHere` rejects on anything but an error that the engine raised on purpose.
const survives = async (text: string) => {
  expect(Object.values(await renderHere({ text }))).toEqual([expect.any(String)])
}

test('damaged templates never crash', async () => {
  const generator = new Generator(7)
  for (let round = 0; round < 1500; round++) await survives(generator.damage(generator.next().text))
})

test('arbitrary text in an action never crashes', async () => {
  const text = fc.oneof(fc.string(), fc.string({ unit: 'binary' }))
  await fc.assert(
    fc.asyncProperty(text, (inside) => survives(`{{${inside}}}`)),
    { seed: 1, numRuns: 1000 },
  )
})

// Anything quadratic would outlast the test's timeout at this length.
const runs = ['(', '{{', ' ', '.a', '9', '0_', '1e', '"', '\\', '|not', '}}{{if 1', '}}{{$a:=1', '/*', '- ']
test.each(runs)('a long run of %j ends', (piece) => survives(`{{1 | print ${piece.repeat(50_000)}}}`))

test('measuring memory as often as it can be changes no result', async () => {
  const generator = new Generator(11)
  // Each of these spends enough for a measurement, and keeps nothing.
  const measure = '{{ $_ := len (repeat 600000 "a") }}'
  for (let round = 0; round < 200; round++) {
    const each = generator.next()
    const text = `{{ $kept := list (dict "a" .) }}${each.text.replaceAll('{{end', `${measure}{{end`)}${measure}{{ $kept }}`
    const within = (memory) => renderHere({ ...each, text, limits: { memory } } as never)
    expect(await within(2 ** 20)).toEqual(await within(Infinity))
  }
})

test('every function ends within the limits on the largest arguments', async () => {
  const limits = { steps: 100_000, bytes: 50_000, items: 10_000, memory: 2 ** 20, busyMs: 200 }
  const given = ['9000000000', '-9000000000', '1e308', '""', '$long', '$wide', '$deep', '$cycle']
  const preamble = `{{ $long := repeat 10000 "a,(é" }}{{ $wide := until 5000 }}{{ $cycle := dict }}
    {{ $_ := set $cycle "a" $cycle }}{{ $deep := list }}{{ range 40 }}{{ $deep = list $deep $deep }}{{ end }}`
  const args = fc.array(fc.constantFrom(...given), { minLength: 4, maxLength: 4 })
  const samples = fc.sample(args, { seed: 1, numRuns: 12 })
  for (const [name, { params, rest }] of standardFunctions) {
    for (const sample of samples) {
      const typed = params.map((type, at) =>
        type === 'string' ? '$long' : type === 'int' ? '9000000000' : sample[at % 4],
      )
      const text = `${preamble}{{ $_ := ${name} ${[...typed, ...(rest ? sample.slice(2) : [])].join(' ')} }}`
      const error = await renderTemplate(text, {}, { limits }).then(
        () => undefined,
        (error) => error,
      )
      // A cause would be an exception that the engine did not raise on purpose.
      expect(error?.cause, text).toBeUndefined()
      if (!rest && params.every((type) => type === 'string' || type === 'int')) break
    }
  }
})
