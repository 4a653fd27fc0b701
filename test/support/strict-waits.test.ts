import { eventually } from 'kube-deputy/testing'
import { expect, test } from 'vitest'

test('a wait goes on while its check finds nothing, unless the check asserts', async () => {
  const failure = await eventually(() => undefined, { timeoutMs: 30 }).catch(String)
  expect(failure).toContain('asserted nothing')
  const answers = [undefined, null, 'found']
  expect(await eventually(() => answers.shift())).toBe('found')
  await eventually(() => expect(answers).toEqual([]))
})
