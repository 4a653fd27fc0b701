import jsonpatch from 'fast-json-patch'
import { expect, test } from 'vitest'
import { chooseIdentity } from '../../services/pod-identity/aws/choose.js'
import { additionsOf } from '../../services/pod-identity/aws/provider.js'
import { defaultSettings } from '../../services/pod-identity/aws/settings.js'
import { mutatePod } from '../../services/pod-identity/mutate.js'
import { AWS_SIGNS } from './clouds.js'
import { compareContainers } from './containers.js'

const wanted = (pod, identity) => additionsOf(pod, identity, defaultSettings, [])
const { mountPath, volumeName } = defaultSettings.webIdentity

function compare(role, variables = {}, volumeMounts = [{ name: volumeName, mountPath }]) {
  const all = {
    AWS_ROLE_ARN: 'arn:aws-cn:iam::111122223333:role/a',
    AWS_WEB_IDENTITY_TOKEN_FILE: `${mountPath}/token`,
    ...variables,
  }
  const env = Object.entries(all).map(([name, value]) => ({ name, value }))
  const volumes = [
    {
      name: volumeName,
      projected: { sources: [{ serviceAccountToken: { audience: 'sts.amazonaws.com', path: 'token' } }] },
    },
  ]
  const pod = { metadata: {}, spec: { volumes, containers: [{ name: 'app', env, volumeMounts }] } }
  const value = { roleArn: all.AWS_ROLE_ARN, ...role }
  const identity = chooseIdentity({ namespace: 'n', name: 'a' }, { account: { value } }, defaultSettings)
  return compareContainers(pod, wanted(pod, identity), AWS_SIGNS).map(({ status, message }) => `${status}: ${message}`)
}

test("an ARN whose AWS account only the webhook knows is compared by the role's name", () => {
  expect(compare({ roleArn: 'arn:*:iam::*:role/a' })).toEqual([expect.stringMatching(/^ok/)])
  expect(compare({ roleArn: 'arn:*:iam::*:role/b' })).toEqual([expect.stringMatching(/^problem/)])
})

test("a token that is under another name, because the pod's own volume has the usual one, is found", () => {
  const identity = chooseIdentity(
    { namespace: 'n', name: 'a' },
    { account: { value: { roleArn: 'r' } } },
    defaultSettings,
  )
  const pod = { metadata: {}, spec: { volumes: [{ name: volumeName, secret: {} }], containers: [{ name: 'app' }] } }
  const admitted = jsonpatch.applyPatch(pod, mutatePod(pod, [wanted(pod, identity)], [])).newDocument
  expect(compareContainers(admitted, wanted(admitted, identity), AWS_SIGNS)).toMatchObject([{ status: 'ok' }])
})

test('a missing mount is a problem; another region or a static key is a warning', () => {
  expect(compare({}, {}, [])).toEqual(["problem: app does not mount the token's volume aws-iam-token"])
  expect(compare({ region: 'b' }, { AWS_REGION: 'a', AWS_DEFAULT_REGION: 'b' })).toEqual([
    'warning: app has AWS_REGION=a, not b',
  ])
  expect(compare({}, { AWS_ACCESS_KEY_ID: 'id' })[1]).toBe('warning: app sets AWS_ACCESS_KEY_ID, which SDKs use first')
})
