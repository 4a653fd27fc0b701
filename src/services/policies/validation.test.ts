import { expect, test } from 'vitest'
import { densityProblem, policySetProblem } from './validation.js'

const policyOf = (length: number, item: (index: number) => object) => ({
  spec: { 'policy-templates': [{ objectDefinition: { items: Array.from({ length }, (_, index) => item(index)) } }] },
})

test('a policy that would take far more memory than its size is denied', () => {
  const dense = policyOf(333_000, () => ({}))
  expect(densityProblem(dense)).toContain('too many values')
  const rule = (index) => ({
    apiGroups: [''],
    resources: ['pods'],
    verbs: ['get', 'list'],
    resourceNames: [`p${index}`],
  })
  const variable = (index) => ({ name: `VAR_${index}`, value: 'true' })
  for (const large of [policyOf(16_000, rule), policyOf(40_000, variable)])
    expect(densityProblem(large)).toBeUndefined()
})

// Anything quadratic would outlast the test's timeout at this length.
test('a set with as many exclusions as a request can hold is judged', () => {
  const policies = Array.from({ length: 300_000 }, (_, index) => `p${index}`)
  const exclusions = [...policies, 'p7'].map((policyName) => ({ policyName, clusterNames: [] }))
  expect(policySetProblem({ policies, exclusions })).toBe('policy in spec.exclusions has a duplicate entry: p7')
})
