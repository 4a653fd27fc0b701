import { type Steps, withValueAt } from 'kube-deputy'
import { expect, test } from 'vitest'
import { createEditor } from './edits.js'

test('a series of edits gives what withValueAt does, and leaves the original alone', () => {
  const text = '{"list":[{"a":1},{"a":2},{"a":3}],"map":{"b":1}}'
  const original = JSON.parse(text)
  const edits: [Steps, unknown][] = [
    [['list', 0, 'a'], 4],
    [['list', 1], undefined],
    [['list', 1, 'c', 'd'], 5],
    [['map', 'e'], 6],
    [['map', 'b'], undefined],
    [['map', 'absent', 'f'], undefined],
    [['map', 'g'], original.list],
    [['map', 'g', 0, 'a'], 7],
  ]
  const after = (edit) => edits.reduce((object, [steps, value]) => edit(object, steps, value), original)
  expect(after(createEditor())).toEqual(after(withValueAt))
  expect(JSON.stringify(original)).toBe(text)
})

test('a list is copied once, however many of its items change', () => {
  const edit = createEditor()
  const first = edit({ list: [1, 2] }, ['list', 0], 3)
  expect(edit(first, ['list', 1], 4).list).toBe(first.list)
})
