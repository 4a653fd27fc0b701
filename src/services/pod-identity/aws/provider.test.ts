import fc from 'fast-check'
import jsonpatch from 'fast-json-patch'
import { describe, expect, it } from 'vitest'
import { mutatePod as patchFor } from '../mutate.js'
import { podProblem } from '../pod-shape.js'
import { parseNames, readAccountAnnotations } from './annotations.js'
import { chooseIdentity } from './choose.js'
import { additionsOf } from './provider.js'
import { parseRoleMap } from './role-map.js'
import { defaultSettings } from './settings.js'

const ROLE = 'arn:aws:iam::111122223333:role/app'
const MOUNT = '/var/run/secrets/eks.amazonaws.com/serviceaccount'
const key = { namespace: 'ns', name: 'sa' }
const prefixed = (values = {}) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [`eks.amazonaws.com/${name}`, value]))

function mutatePod(pod, identity, settings, random?) {
  const warnings = []
  const additions: any = additionsOf(pod, identity, settings, warnings, random)
  const { problem } = additions
  return { operations: problem ? [] : patchFor(pod, [additions], warnings), warnings, problem }
}

/** `account: null` is an account that does not exist. */
function admit({
  account = { 'role-arn': ROLE },
  pod = {},
  spec = {},
  flags = {},
  configMap = {},
  listed = false,
  random,
}: any = {}) {
  const settings = { ...defaultSettings, ...flags }
  const sources = {
    account: account ? { value: readAccountAnnotations(prefixed(account), settings) } : undefined,
    roles: parseRoleMap(JSON.stringify(configMap)).roles,
    containerCredentials: new Set(listed ? ['ns/sa'] : []),
  }
  const identity = chooseIdentity(key, sources, settings)
  const before: any = { metadata: { annotations: prefixed(pod) }, spec: { containers: [{ name: 'a' }], ...spec } }
  const { operations = [], warnings = [], problem } = identity ? mutatePod(before, identity, settings, random) : {}
  const after = jsonpatch.applyPatch(before, JSON.parse(JSON.stringify(operations)), true, false).newDocument
  const env = (index = 0) =>
    Object.fromEntries(
      (after.spec.containers[index].env ?? []).map((each) => [each.name, each.value ?? each.valueFrom]),
    )
  const token = after.spec.volumes?.[0]?.projected?.sources[0].serviceAccountToken
  const served = after.spec.containers.filter((container) => container.env).map((container) => container.name)
  return { identity, settings, operations, warnings, problem, before, after, env, token, served }
}

describe('the mutation', () => {
  it('adds the volume first, and the variables in order', () => {
    const spec = {
      volumes: [{ name: 'data' }],
      initContainers: [{ name: 'i', env: [{ name: 'X' }] }],
      ephemeralContainers: [{ name: 'e' }],
    }
    const { after } = admit({ spec, flags: { region: 'eu-west-1', regionalSts: true } })
    const env = [
      { name: 'AWS_STS_REGIONAL_ENDPOINTS', value: 'regional' },
      { name: 'AWS_DEFAULT_REGION', value: 'eu-west-1' },
      { name: 'AWS_REGION', value: 'eu-west-1' },
      { name: 'AWS_ROLE_ARN', value: ROLE },
      { name: 'AWS_WEB_IDENTITY_TOKEN_FILE', value: `${MOUNT}/token` },
    ]
    const volumeMounts = [{ name: 'aws-iam-token', readOnly: true, mountPath: MOUNT }]
    const serviceAccountToken = { audience: 'sts.amazonaws.com', expirationSeconds: 86400, path: 'token' }
    expect(after.spec).toEqual({
      volumes: [{ name: 'aws-iam-token', projected: { sources: [{ serviceAccountToken }] } }, { name: 'data' }],
      initContainers: [{ name: 'i', env: [{ name: 'X' }, ...env], volumeMounts }],
      containers: [{ name: 'a', env, volumeMounts }],
      ephemeralContainers: [{ name: 'e' }],
    })
  })

  it('gives container credentials, a label, and a lifetime with jitter', () => {
    const { after, env, token } = admit({
      listed: true,
      account: { 'role-arn': ROLE, audience: 'x' },
      random: () => 0.999999,
    })
    expect(env()).toEqual({
      AWS_CONTAINER_CREDENTIALS_FULL_URI: 'http://169.254.170.23/v1/credentials',
      AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE:
        '/var/run/secrets/pods.eks.amazonaws.com/serviceaccount/eks-pod-identity-token',
    })
    expect(token).toEqual({
      audience: 'pods.eks.amazonaws.com',
      expirationSeconds: 79200,
      path: 'eks-pod-identity-token',
    })
    expect(after.metadata.labels).toEqual({ 'eks.amazonaws.com/pod-identity': 'enabled' })
    expect(admit({ listed: true, random: () => 0 }).token.expirationSeconds).toBe(86400)
    expect(admit({ listed: true, pod: { 'token-expiration': '86401' } }).token.expirationSeconds).toBe(86401)
  })

  it('only adds, and adds nothing the second time', () => {
    const names = ['AWS_ROLE_ARN', 'AWS_REGION', 'AWS_STS_REGIONAL_ENDPOINTS', 'AWS_WEB_IDENTITY_TOKEN_FILE', 'X']
    const env = fc.subarray(names).map((chosen) => chosen.map((name) => ({ name, value: 'mine' })))
    const volumeMounts = fc.subarray([
      { name: 'other', mountPath: MOUNT },
      { name: 'data', mountPath: '/data' },
    ])
    const container = fc.record(
      { name: fc.constantFrom('a', 'b'), env, volumeMounts, future: fc.nat() },
      { requiredKeys: ['name'] },
    )
    const spec = fc.record(
      { containers: fc.array(container), initContainers: fc.array(container), volumes: fc.constant([]) },
      { requiredKeys: ['containers'] },
    )
    fc.assert(
      fc.property(spec, fc.boolean(), (spec, listed) => {
        const flags = { region: 'r', regionalSts: true, roleSessionName: '{pod}' }
        const { before, after, identity, settings } = admit({ spec, listed, flags })
        expect(jsonpatch.compare(before, after).filter(({ op }) => op !== 'add')).toEqual([])
        expect(mutatePod(after, identity, settings).operations).toEqual([])
      }),
      { seed: 3 },
    )
  })

  it('leaves preset variables alone, but mounts the token and warns', () => {
    const preset = ['AWS_ROLE_ARN', 'AWS_REGION', 'AWS_STS_REGIONAL_ENDPOINTS'].map((name) => ({ name, value: 'mine' }))
    const { after, warnings } = admit({
      spec: { containers: [{ name: 'a', env: preset }] },
      flags: { region: 'r', regionalSts: true },
    })
    expect(after.spec.containers[0]).toEqual({
      name: 'a',
      env: preset,
      volumeMounts: [expect.objectContaining({ mountPath: MOUNT })],
    })
    expect(warnings).toEqual(['container "a" sets AWS_ROLE_ARN itself, so AWS_WEB_IDENTITY_TOKEN_FILE is not added'])
  })

  const token = { serviceAccountToken: { audience: 'sts.amazonaws.com', path: 'token', expirationSeconds: 900 } }
  const ownMount = [{ name: 'aws-iam-token', mountPath: '/own' }]

  it.each([
    { secret: { secretName: 'keys' } },
    { projected: { sources: [token, { secret: { name: 'keys' } }] } },
    { projected: { sources: [{ serviceAccountToken: { audience: 'vault', path: 'token' } }] } },
    { projected: { sources: [{ serviceAccountToken: { audience: 'sts.amazonaws.com', path: 'jwt' } }] } },
    { projected: { sources: 'none' } },
  ])("never mounts a pod's own volume of the token's name: %j", (source) => {
    const volumes = [
      { name: 'aws-iam-token', ...source },
      { name: 'aws-iam-token-2', emptyDir: {} },
    ]
    const spec = { volumes, containers: [{ name: 'a', volumeMounts: ownMount }, { name: 'sidecar' }] }
    const { after, warnings, env, identity, settings, token: added } = admit({ spec })
    expect(after.spec.volumes).toEqual([{ name: 'aws-iam-token-3', projected: expect.anything() }, ...volumes])
    expect(added).toMatchObject({ audience: 'sts.amazonaws.com', path: 'token' })
    expect(after.spec.containers.map(({ volumeMounts }) => volumeMounts)).toEqual([
      ownMount,
      [{ name: 'aws-iam-token-3', readOnly: true, mountPath: MOUNT }],
    ])
    expect(env(0)).toEqual(env(1))
    expect(warnings).toEqual([`container "a" gets no token: it mounts the pod's own volume "aws-iam-token"`])
    expect(mutatePod(after, identity, settings).operations).toEqual([])
  })

  it('adds no second volume where no container would mount it, or where the first is the token', () => {
    const volumes = [{ name: 'aws-iam-token', hostPath: { path: '/token' } }]
    const { after } = admit({ spec: { volumes, containers: [{ name: 'a', volumeMounts: ownMount }] } })
    expect(after.spec.volumes).toEqual(volumes)
    const ready = admit({ spec: { volumes: [{ name: 'aws-iam-token', projected: { sources: [token] } }] } })
    expect([ready.after.spec.volumes.length, ready.after.spec.containers[0].volumeMounts[0].name]).toEqual([
      1,
      'aws-iam-token',
    ])
  })

  it('skips a mount whose path is taken', () => {
    const { after, warnings } = admit({
      spec: { containers: [{ name: 'a', volumeMounts: [{ name: 'own', mountPath: `${MOUNT}/` }] }] },
    })
    expect(after.spec.containers[0].volumeMounts).toHaveLength(1)
    expect(warnings).toEqual([`container "a" gets no token: the volume "own" is at ${MOUNT}`])
  })

  it.each([
    { os: { name: 'windows' } },
    { nodeSelector: { 'kubernetes.io/os': 'windows' } },
    { nodeSelector: { 'beta.kubernetes.io/os': 'windows' } },
  ])('writes a Windows path for %j', (spec) => {
    const { env, after } = admit({ spec })
    expect(env().AWS_WEB_IDENTITY_TOKEN_FILE).toBe('C:\\var\\run\\secrets\\eks.amazonaws.com\\serviceaccount\\token')
    expect(after.spec.containers[0].volumeMounts[0].mountPath).toBe(MOUNT)
  })

  it.each([
    [{ 'skip-containers': 'a, b' }, ['c'], 0],
    [{ 'skip-containers': '"a", "c"\n' }, ['b'], 0],
    [{ 'skip-containers': 'a,b,c' }, [], 0],
    [{ 'include-containers': 'b,c', 'skip-containers': 'c' }, ['b'], 0],
    [{ 'include-containers': '' }, [], 0],
    [{ 'token-expiration': '1h' }, ['a', 'b', 'c'], 1],
  ])('with %j serves %j', (pod, served, warnings) => {
    const result = admit({ pod, spec: { containers: [{ name: 'a' }, { name: 'b' }, { name: 'c' }] } })
    expect([result.served, result.warnings.length, result.token.path]).toEqual([served, warnings, 'token'])
  })

  it.each(['skip-containers', 'include-containers'])('serves nobody if %s cannot be read', (annotation) => {
    const { operations, problem } = admit({ pod: { [annotation]: 'a,"b' } })
    expect([operations, problem]).toEqual([[], expect.stringContaining(annotation)])
  })

  it('reads a list of names on several lines', () => {
    expect(parseNames('a,\r\nb\nc,,')).toEqual(['a', 'b', 'c'])
  })

  it.each([
    [{ flags: { tokenExpiration: 5 } }, 600],
    [{ account: { 'role-arn': ROLE, 'token-expiration': '+3600' } }, 3600],
    [{ account: { 'role-arn': ROLE, 'token-expiration': '3600' }, pod: { 'token-expiration': '-1' } }, 600],
    [{ pod: { 'token-expiration': '9223372036854775807' } }, 2 ** 32],
    [{ pod: { 'token-expiration': '9223372036854775808' } }, 86400],
    [{ pod: { 'token-expiration': '1h' } }, 86400],
    [{ pod: { 'token-expiration': ' 700' } }, 86400],
    [{ account: {}, configMap: { 'ns/sa': { RoleARN: ROLE, TokenExpiration: 5 } } }, 600],
    [
      { account: {}, configMap: { 'ns/sa': { RoleARN: ROLE, TokenExpiration: 0 } }, flags: { tokenExpiration: 900 } },
      900,
    ],
  ])('with %j the token lasts %i s', (given, seconds) => {
    expect(admit(given).token.expirationSeconds).toBe(seconds)
  })

  it('takes the region from the pod, the account, then the flag, and can leave it out', () => {
    const flags = { region: 'flag' }
    const account = { 'role-arn': ROLE, region: 'account' }
    const spec = { containers: [{ name: 'a', envFrom: [{}] }, { name: 'b' }] }
    expect(admit({ flags, account }).env().AWS_REGION).toBe('account')
    expect(admit({ flags, account, pod: { region: 'pod' } }).env().AWS_REGION).toBe('pod')
    expect(admit({ flags, account, pod: { region: '' } }).env().AWS_REGION).toBeUndefined()
    expect(admit({ flags, spec }).env().AWS_REGION).toBe('flag')
    const { env } = admit({ flags: { ...flags, skipRegionWithEnvFrom: true }, spec })
    expect([env(0).AWS_REGION, env(1).AWS_REGION]).toEqual([undefined, 'flag'])
  })

  it.each([
    ['{namespace}.{serviceAccount}', 'ns.sa'],
    ['{pod}', { fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.name' } }],
    ['x'.repeat(70), 'x'.repeat(64)],
    ['has space', undefined],
  ])('names the session for %s', (pattern, expected) => {
    const { env, warnings } = admit({ account: { 'role-arn': ROLE, 'role-session-name': pattern } })
    expect([env().AWS_ROLE_SESSION_NAME, warnings.length]).toEqual([expected, expected ? 0 : 1])
  })

  it.each([
    undefined,
    { spec: [] },
    { spec: { containers: 'a' } },
    { spec: { containers: [{ env: [null] }] } },
    { spec: { serviceAccountName: 1 } },
  ])('finds fault with the pod %j', (pod) => expect(podProblem(pod)).toMatch(/must be|no pod/))
})

describe('the choice of identity', () => {
  const configMap = { 'ns/sa': { RoleARN: 'mapped', UseRegionalSTS: true, TokenExpiration: 700 } }

  it('prefers the credentials file, then the annotation, then the ConfigMap', () => {
    expect(admit({ configMap, listed: true }).identity.source).toBe('credentials file')
    expect(admit({ configMap }).identity).toMatchObject({ source: 'annotation', roleArn: ROLE, regionalSts: false })
    expect(admit({ configMap, account: { 'role-arn': '', audience: 'x' } }).identity).toMatchObject({
      roleArn: 'mapped',
      audience: 'sts.amazonaws.com',
    })
    expect(admit({ account: {} }).identity).toBeUndefined()
    expect(admit({ account: {}, configMap: { 'ns/sa': {}, '*/sa': { RoleARN: 'any' } } }).identity).toBeUndefined()
  })

  it('lets annotations override flags, even with an empty audience', () => {
    const withFlag = (more) => admit({ account: { 'role-arn': ROLE, ...more }, flags: { regionalSts: true } })
    expect(withFlag({ audience: '' }).token).not.toHaveProperty('audience')
    expect(withFlag({ 'sts-regional-endpoints': 'F' }).identity.regionalSts).toBe(false)
    expect(withFlag({ 'sts-regional-endpoints': 'no' }).identity.regionalSts).toBe(true)
  })

  it('settles container credentials from the account, else the exact entry, else fixed values', () => {
    const listed = (more) =>
      admit({ listed: true, flags: { regionalSts: true, tokenExpiration: 900 }, ...more }).identity
    expect(listed({ configMap, account: {} })).toMatchObject({ regionalSts: true, tokenExpiration: 900 })
    expect(listed({ configMap, account: null })).toMatchObject({ regionalSts: true, tokenExpiration: 700 })
    expect(listed({ configMap: { '*/sa': configMap['ns/sa'] }, account: null })).toMatchObject({
      regionalSts: false,
      tokenExpiration: 86400,
    })
  })

  it('composes only bare role names', () => {
    const flags = { compose: { partition: 'aws-cn', accountId: '444455556666' } }
    expect(admit({ flags, account: { 'role-arn': 'team/app' } }).identity.roleArn).toBe(
      'arn:aws-cn:iam::444455556666:role/team/app',
    )
    expect(admit({ flags }).identity.roleArn).toBe(ROLE)
  })
})
