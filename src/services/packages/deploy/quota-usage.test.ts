import { expect, test } from 'vitest'
import { enoughOf, quotaUsageOf } from './quota-usage.js'

const pod = (name: string, cpu: string, phase = 'Running') => ({
  name,
  usage: quotaUsageOf(
    {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name },
      spec: { containers: [{ resources: { requests: { cpu } } }] },
      status: { phase },
    },
    'pods',
  ),
})
const pods = [pod('small', '100m'), pod('ended', '4', 'Succeeded'), pod('large', '0.2')]

test.each([
  ['requests.cpu', 0.2, ['large']],
  ['cpu', 0.3, ['large', 'small']],
  ['cpu', 0.301, undefined],
  ['pods', 3, undefined],
  ['count/pods', 3, ['small', 'ended', 'large']],
  ['limits.cpu', 0.1, undefined],
  ['cpu', NaN, undefined],
])('a full quota of %s gets room for %d from %j', (resource, requested, expected) => {
  expect(enoughOf(pods, [{ resource, requested, used: 5, limited: 5 }])?.map(({ name }) => name)).toEqual(expected)
})
