import fc from 'fast-check'
import { expect, test } from 'vitest'
import { LineSplitter, ListSplitter, parseSkippingManagedFields } from './json-stream.js'

const awkward = fc.string({
  unit: fc.constantFrom('"', '\\', '{', '}', '[', ']', '}]', ',', '\n', 'é', '😀', 'a', ',"managedFields":[{'),
  maxLength: 4,
})
const { value, record } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, awkward, fc.integer(), fc.array(tie('value'), { maxLength: 2 }), tie('record')),
  record: fc.dictionary(fc.oneof(awkward, fc.constantFrom('managedFields', 'metadata', 'items')), tie('value'), {
    maxKeys: 3,
    noNullPrototype: true,
  }),
}))
const chunkSize = fc.oneof(fc.integer({ min: 1, max: 40 }), fc.integer({ min: 1, max: 1000 }))

function feed(splitter, text, size) {
  const bytes = Buffer.from(text)
  const texts = []
  for (let at = 0; at < bytes.length; at += size) texts.push(...splitter.push(bytes.subarray(at, at + size)))
  return texts.map((each) => (typeof each === 'string' ? JSON.parse(each) : each))
}

test('a list gives the same items and metadata however it is chunked, ordered or indented', () => {
  const item = fc.oneof(
    record,
    value.map((each) => ({ metadata: { name: each } })),
  )
  const lists = fc.tuple(fc.array(item, { maxLength: 4 }), record, fc.boolean(), fc.constantFrom(0, 2))
  const property = fc.property(lists, chunkSize, ([items, metadata, itemsFirst, indent], size) => {
    const splitter = new ListSplitter()
    const text = JSON.stringify(itemsFirst ? { items, metadata } : { metadata, items }, undefined, indent)
    expect(feed(splitter, text, size)).toEqual(items)
    expect(splitter.end()).toEqual({ metadata, items: items.map(() => 0) })
  })
  fc.assert(property, { seed: 1, numRuns: 1000 })
})

test('an item may hold what looks like the start of the next', () => {
  const plain = { metadata: { name: 'a' } }
  const items = [plain, plain, { ...plain, spec: [plain, plain] }, plain, plain]
  for (const size of [1, 50, 1000]) expect(feed(new ListSplitter(), JSON.stringify({ items }), size)).toEqual(items)
})

test('a list that is cut short anywhere is an error that quotes nothing', () => {
  const text = '{"metadata":{"resourceVersion":"1"},"items":[{"data":{"key":"secret"}},{}]}'
  for (let length = 0; length < text.length; length++) {
    const splitter = new ListSplitter()
    feed(splitter, text.slice(0, length), 7)
    expect(() => splitter.end()).toThrow(/^the reply is cut short or is not JSON$/)
  }
})

test('a damaged list is refused, or gives what the JSON parser finds in it', () => {
  const plain = { metadata: { name: 'a"}', labels: {} }, spec: [{ a: [1] }] }
  const whole = JSON.stringify({ metadata: {}, items: [plain, plain, plain] })
  const edit = fc.tuple(
    fc.nat(whole.length),
    fc.nat(3),
    fc.string({ unit: fc.constantFrom(...'{}[]",:\\0'.split('')), maxLength: 3 }),
  )
  const property = fc.property(fc.array(edit, { maxLength: 3 }), chunkSize, (edits, size) => {
    const text = edits.reduce((all, [at, cut, added]) => all.slice(0, at) + added + all.slice(at + cut), whole)
    const splitter = new ListSplitter()
    let items
    try {
      items = feed(splitter, text, size)
      splitter.end()
    } catch (error) {
      expect(error.message).toBe('the reply is cut short or is not JSON')
      expect(() => JSON.parse(text)).toThrow()
      return
    }
    const lists = Object.values(JSON.parse(text)).filter(Array.isArray)
    expect(items).toEqual(lists.flat().filter((item) => typeof item === 'object'))
  })
  fc.assert(property, { seed: 1, numRuns: 5000 })
})

test('a watch gives its finished lines however it is chunked', () => {
  const property = fc.property(fc.array(record, { maxLength: 4 }), chunkSize, (events, size) => {
    const text = `${events.map((event) => `${JSON.stringify(event)}\n\n`).join('')}{"type":`
    expect(feed(new LineSplitter(), text, size)).toEqual(events)
  })
  fc.assert(property, { seed: 1, numRuns: 300 })
})

test('an object that never ends is refused', () => {
  const chunk = Buffer.alloc(33 << 20, 'a')
  const list = new ListSplitter()
  list.push(Buffer.from('{"items":[{"a":"'))
  for (const splitter of [list, new LineSplitter()]) {
    splitter.push(chunk)
    expect(() => splitter.push(chunk)).toThrow('more than the limit of 128 MiB of memory')
  }
})

test("skipping managedFields changes nothing but the object's own", () => {
  const managedFields = fc.option(fc.array(record, { minLength: 1, maxLength: 2 }), { nil: undefined })
  const property = fc.property(value, managedFields, value, fc.boolean(), (data, managedFields, spec, isEvent) => {
    const wrap = (managedFields) => {
      const object = { data, metadata: { name: 'a', managedFields }, spec }
      return isEvent ? { type: 'ADDED', object } : object
    }
    const parsed = parseSkippingManagedFields(JSON.stringify(wrap(managedFields)), isEvent)
    expect([wrap(managedFields), wrap(managedFields && [])]).toContainEqual(parsed)
  })
  fc.assert(property, { seed: 1, numRuns: 3000 })
})

test('usual managedFields are skipped, and a namesake in the spec is kept', () => {
  const managedFields = [{ manager: 'a', fieldsV1: { 'k:{"name":"app"}': {} } }, { manager: 'b' }]
  const metadata = { name: 'a', managedFields }
  const parse = (object) => parseSkippingManagedFields(JSON.stringify(object), false)
  const spec = { metadata }
  expect(parse({ metadata, spec })).toEqual({ metadata: { name: 'a', managedFields: [] }, spec })
  expect(parse({ metadata: { name: 'a' }, spec })).toEqual({ metadata: { name: 'a' }, spec })
})
