import { expect, test } from 'vitest'
import { parseYaml, YAML_V3 } from './index.js'

test.each([
  ['a:\n  b: "x\ny"\n  c: 1\nd: 2', { a: { b: 'x y', c: 1 }, d: 2 }],
  ['a:\n  b: "x\\"\ny"', { a: { b: 'x" y' } }],
  ["a:\n  b: 'x''\ny' # note\n  c: |\n    t\n", { a: { b: "x' y", c: 't\n' } }],
  ['a:\n  - [1,\n2, {k: "x\ny"}]\n  - [\n3]\n  - u\n    v', { a: [[1, 2, { k: 'x y' }], [3], 'u v'] }],
  ['a:\r\n  b: ["x\r\ny",\r\n1]\r\n  c: 2\r\n', { a: { b: ['x y', 1], c: 2 } }],
])('the later lines of a quoted or bracketed value may start at any column: %j', (text, value) => {
  expect(parseYaml(text, { dialect: YAML_V3 }).documents.map((each) => each.value)).toEqual([value])
})

test.each(['a:\n  b: "x\ny', 'a:\n  b: [1,\n2', 'a:\n  b: [1,\n---\n2]', 'a:\n  b: "x\n---\ny"'])(
  'one that never ends is refused: %j',
  (text) => {
    expect(() => parseYaml(text, { dialect: YAML_V3 })).toThrow('not valid YAML')
  },
)
