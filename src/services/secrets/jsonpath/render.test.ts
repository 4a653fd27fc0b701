import { expect, test } from 'vitest'
import { createRenderer } from './render.js'

const data = { a: { b: 'x', list: [1, 2] } }

// test/services/secrets compares the paths themselves with kubectl's.
test.each([
  ['{"json": {"b": "$(.a.b)"}, "empty": {}}', '{"json": {"b": "x"}, "empty": {}}'],
  ['{{.a.b}} ${HOME} { ...rest } a$(b', '{{.a.b}} ${HOME} { ...rest } a$(b'],
  ['$("$(")date) $$(.a.b) ($( .a.b ))', '$(date) $x (x)'],
  [`{.a.b} { .a.b } {@.a.b} {['a'].b} {"{"}`, 'x x x x {'],
  ['{range .a.list[*]}$(@),{end}', '1,2,'],
  ['$(range .a.list[?(@>5)])$(.none)$(end)', ''],
])('%s gives %s', (text, expected) => {
  expect(createRenderer()(text, data)).toBe(expected)
})

test.each(['$(.a.constructor)', '$(.a.list.length)', '$(.a.__proto__)'])('%s finds nothing of JavaScript', (text) => {
  expect(() => createRenderer()(text, data)).toThrow('is not found')
})
