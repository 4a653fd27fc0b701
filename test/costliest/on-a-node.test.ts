import { expect, test } from 'vitest'
import { packages } from './cases/packages.js'
import { policies } from './cases/policies.js'
import { secrets } from './cases/secrets.js'
import { appLabels, podIdentity } from './cases/webhooks.js'
import { ON_A_NODE } from './on-a-node.js'

const SUITES = { 'pod-identity': podIdentity, 'app-labels': appLabels, policies, packages, secrets }

// So that a renamed case is noticed here, and not half an hour into npm run test:node.
test.each(Object.entries(ON_A_NODE))('%s has the cases that run on a node', (service, names) => {
  expect(SUITES[service].cases.map(({ name }) => name)).toEqual(expect.arrayContaining([...names]))
})
