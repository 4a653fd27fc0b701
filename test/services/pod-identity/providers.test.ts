import { execFileSync } from 'node:child_process'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import fc from 'fast-check'
import jsonPatch from 'fast-json-patch'
import { describe, expect, onTestFinished, test } from 'vitest'
import { A, G, POOL, USE, admit, azure, cloudsFrom, emailOf, google, variablesOf } from './clouds.js'
import { ROLE_ANNOTATION, arn } from './support.js'

const TOKEN = '/var/run/secrets/sts.googleapis.com/serviceaccount'
const EXPIRATION = `${A}/service-account-token-expiration`
const asking = (annotations = {}, spec = {}) => ({ metadata: { name: 'web', labels: USE, annotations }, spec })
const annotated = (annotations) => ({ metadata: { annotations } })
const tokenOf = ({ after }) =>
  after.spec.volumes.find(({ projected }) => projected).projected.sources[0].serviceAccountToken
const namesOf = (list) => list.map(({ name }) => name)

describe('Azure', () => {
  test('a pod that asks gets the variables, and a token under the name that the original gives it', () => {
    const { after, env } = admit(azure('client'), asking())
    const name = 'azure-workload-identity-reserved-4b5e57f6eb2f42b9039b3d1e139292'
    expect(env).toEqual({
      AZURE_CLIENT_ID: 'client',
      AZURE_TENANT_ID: 'tenant',
      AZURE_FEDERATED_TOKEN_FILE: '/var/run/secrets/azure/wi/token/azure-identity-token',
      AZURE_AUTHORITY_HOST: 'https://login.microsoftonline.com/',
    })
    expect(after.spec.containers[0].volumeMounts).toEqual([
      { name, readOnly: true, mountPath: '/var/run/secrets/azure/wi' },
    ])
    const token = {
      audience: 'api://AzureADTokenExchange',
      expirationSeconds: 3600,
      path: 'token/azure-identity-token',
    }
    expect(after.spec.volumes).toEqual([{ name, projected: { sources: [{ serviceAccountToken: token }] } }])
    expect(admit(azure('client')).operations).toEqual([])
  })

  test("a container's own variables stay, and skipped containers get nothing", () => {
    const containers = [{ name: 'a', env: [{ name: 'AZURE_CLIENT_ID', value: 'mine' }] }, { name: 'b' }, { name: 'c' }]
    const account = { ...azure('client'), [`${A}/tenant-id`]: 'other' }
    const { after, env } = admit(account, asking({ [`${A}/skip-containers`]: 'b; c' }, { containers }))
    expect([env.AZURE_CLIENT_ID, env.AZURE_TENANT_ID]).toEqual(['mine', 'other'])
    expect(after.spec.containers.slice(1)).toEqual(containers.slice(1))
  })

  test("the pod's lifetime overrides the account's, even a wrong one", () => {
    expect(tokenOf(admit({ [EXPIRATION]: '7200' }, asking({ [EXPIRATION]: '' }))).expirationSeconds).toBe(7200)
    expect(tokenOf(admit({ [EXPIRATION]: 'long' }, asking({ [EXPIRATION]: '86400' }))).expirationSeconds).toBe(86400)
  })

  test('a copy of an admitted pod under another name keeps its token', () => {
    const { after } = admit(azure('client'), asking())
    const copy = admit(azure('client'), { ...after, metadata: { ...after.metadata, name: 'copy' } })
    expect([copy.warnings, copy.after.spec.containers]).toEqual([[], after.spec.containers])
  })
})

describe('Google', () => {
  test('direct: the credential file is an annotation of the pod', () => {
    const own = [
      { name: 'GOOGLE_APPLICATION_CREDENTIALS', value: '/key.json' },
      { name: 'CLOUDSDK_CORE_PROJECT', value: 'mine' },
    ]
    const result = admit(google('app', 'Direct'), { spec: { containers: [{ name: 'app', env: own }] } })
    expect(result.env).toEqual({
      GOOGLE_APPLICATION_CREDENTIALS: '/var/run/secrets/workload-identity/federation.json',
      CLOUDSDK_CORE_PROJECT: 'mine',
      CLOUDSDK_COMPUTE_REGION: '',
    })
    expect(result.warnings).toEqual([
      'container "app" sets GOOGLE_APPLICATION_CREDENTIALS itself, and that is replaced',
    ])
    expect(tokenOf(result)).toEqual({ audience: 'sts.googleapis.com', expirationSeconds: 86400, path: 'token' })
    expect(JSON.parse(result.after.metadata.annotations[`${G}/external-credentials-json`])).toMatchObject({
      audience: `//iam.googleapis.com/${POOL}`,
      credential_source: { file: `${TOKEN}/token` },
      service_account_impersonation_url: expect.stringContaining(`/${emailOf('app')}:generateAccessToken`),
    })
    expect(result.after.spec).not.toHaveProperty('initContainers')
  })

  test('a lifetime under an hour is raised, and a pod cannot choose another identity', () => {
    const result = admit(google('app'), annotated({ ...google('admin'), [`${G}/token-expiration`]: '60' }))
    expect(tokenOf(result).expirationSeconds).toBe(3600)
    expect(result.after.metadata.annotations).toMatchObject({ ...google('app'), [`${G}/token-expiration`]: '3600' })
  })

  test('gcloud: whatever the variables hold reaches gcloud as one argument', () => {
    const { command, env } = admit(google('app')).after.spec.initContainers[0]
    expect(command.join(' ')).not.toMatch(/\$\(|shop|pool\//)
    const folder = mkdtempSync(join(tmpdir(), 'deputy-gcloud-'))
    onTestFinished(() => rmSync(folder, { recursive: true }))
    writeFileSync(join(folder, 'gcloud'), '#!/bin/sh\nprintf "%s\\n" "$@"\n', { mode: 0o755 })
    const odd = 'a b; echo "$(echo c)" `echo d` *'
    const variables = { ...variablesOf({ env }), GCP_SERVICE_ACCOUNT: odd, PATH: `${folder}:${process.env.PATH}` }
    const args = execFileSync(command[0], command.slice(1), { env: variables, encoding: 'utf8' }).split('\n')
    expect(args).toEqual(expect.arrayContaining([POOL, `--service-account=${odd}`, 'login']))
  })

  test.each([
    [{}, {}, 65532],
    [{}, { securityContext: { runAsUser: 1000 } }, 1000],
    [{}, { containers: [{ name: 'a', securityContext: { runAsUser: 7 } }], securityContext: { runAsUser: 1000 } }, 7],
    [{}, { securityContext: { runAsUser: 0 } }, 65532],
    [{ [`${G}/gcloud-run-as-user`]: '42' }, { securityContext: { runAsUser: 1000 } }, 42],
  ])('gcloud, with %j and %j, runs as %i', (more, spec, user) => {
    expect(admit({ ...google('app'), ...more }, { spec }).after.spec.initContainers[0].securityContext.runAsUser).toBe(
      user,
    )
  })

  test("a pod's own container or volume of the usual name is left as it is", () => {
    const spec = {
      initContainers: [{ name: 'gcloud-setup', image: 'mine' }],
      volumes: [{ name: 'gcloud-config', secret: {} }],
    }
    const { initContainers, volumes, containers } = admit(google('app'), { spec }).after.spec
    expect(initContainers).toMatchObject([{ name: 'gcloud-setup-2' }, { name: 'gcloud-setup', image: 'mine' }])
    expect(volumes).toContainEqual(spec.volumes[0])
    expect(namesOf(containers[0].volumeMounts)).toEqual(['gcp-iam-token', 'gcloud-config-2'])
  })

  test("a copy of an admitted pod gets the account's present identity, and keeps its mirrored image", () => {
    const { after } = admit(google('old'))
    Object.assign(after.spec.initContainers[0], {
      image: 'mirror/gcloud',
      command: ['sh', '-c', '$(GCP_SERVICE_ACCOUNT)'],
    })
    const fresh = admit(google('new')).after
    fresh.spec.initContainers[0].image = 'mirror/gcloud'
    expect(admit(google('new'), after)).toMatchObject({ after: fresh, warnings: [] })
  })
})

test.each([
  [{ [EXPIRATION]: '3599' }, asking(), `the account's annotation ${EXPIRATION} must be from 3600 to 86400 seconds`],
  [{}, asking({ [EXPIRATION]: '1h' }), `the pod's annotation ${EXPIRATION} must be`],
  [azure('$(PASSWORD)'), asking(), `${A}/client-id must be`],
  [{ [`${A}/tenant-id`]: 'a'.repeat(3000) }, asking(), `${A}/tenant-id is too long`],
  [{}, asking({ [`${A}/skip-containers`]: 'a,b' }), `${A}/skip-containers must be names, separated by ";"`],
  [{}, asking({ [`${A}/inject-proxy-sidecar`]: '' }), "inject-proxy-sidecar asks for Azure's proxy sidecar"],
  [{}, asking({ [`${A}/use-identity-binding`]: 'True' }), 'use-identity-binding asks for a custom token endpoint'],
  [{ [`${G}/workload-identity-provider`]: POOL }, {}, `${G}/service-account-email is missing`],
  [{ [`${G}/service-account-email`]: emailOf('a') }, {}, `${G}/workload-identity-provider is missing`],
  [
    { ...google('a'), [`${G}/workload-identity-provider`]: `${POOL}; id` },
    {},
    `${G}/workload-identity-provider must be`,
  ],
  [google('a/../b'), {}, `${G}/service-account-email must be`],
  [google('a', 'fast'), {}, `${G}/injection-mode must be`],
  [{ ...google('a'), [`${G}/gcloud-run-as-user`]: '-1' }, {}, `${G}/gcloud-run-as-user must be`],
  [google('a'), annotated({ [`${G}/token-expiration`]: '' }), `the pod's annotation ${G}/token-expiration must be`],
  [google('a'), annotated({ [`${G}/skip-containers`]: 'a b' }), `${G}/skip-containers must be names`],
  [google('a'), { spec: { os: { name: 'windows' } } }, `${G}/injection-mode: direct`],
])('the account %j and the pod %j are refused', (account, pod, cause) => {
  expect(admit(account, pod).problems).toEqual([expect.stringContaining(cause)])
})

test('three identities make one patch that removes nothing, and a second pass serves only a new container', () => {
  const variable = fc.constantFrom('AWS_ROLE_ARN', 'AZURE_CLIENT_ID', 'CLOUDSDK_CORE_PROJECT', 'X')
  const env = fc.uniqueArray(variable).map((names) => names.map((name) => ({ name, value: 'mine' })))
  const volumeMounts = fc.subarray([
    { name: 'other', mountPath: TOKEN },
    { name: 'gcloud-config', mountPath: '/data' },
  ])
  const container = fc.record({ env, volumeMounts, future: fc.nat() }, { requiredKeys: [] })
  const list = (prefix) =>
    fc
      .array(container, { minLength: 1, maxLength: 3 })
      .map((all) => all.map((each, at) => ({ name: prefix + at, ...each })))
  const volumes = fc.subarray(['gcp-iam-token', 'gcloud-config', 'aws-iam-token'].map((name) => ({ name, secret: {} })))
  const spec = fc.record(
    { containers: list('c'), initContainers: list('i'), volumes },
    { requiredKeys: ['containers'] },
  )
  fc.assert(
    fc.property(spec, fc.constantFrom('gcloud', 'direct'), (spec, mode) => {
      const account = { [ROLE_ANNOTATION]: arn('a'), ...azure('a'), ...google('a', mode) }
      const { after } = admit(account, asking({}, spec))
      expect(jsonPatch.compare(spec.containers, after.spec.containers).filter(({ op }) => op !== 'add')).toEqual([])
      expect(admit(account, after).operations).toEqual([])
      for (const all of [after.spec.volumes, after.spec.containers[0].env])
        expect(new Set(namesOf(all)).size).toBe(all.length)

      const added = after.spec.containers.push({ name: 'sidecar' }) - 1
      const again = admit(account, after).after.spec
      expect(Object.keys(variablesOf(again.containers[added]))).toEqual(
        expect.arrayContaining(['AWS_ROLE_ARN', 'AZURE_CLIENT_ID', 'GOOGLE_APPLICATION_CREDENTIALS']),
      )
      expect(namesOf(again.volumes)).toEqual(expect.arrayContaining(namesOf(again.containers[added].volumeMounts)))
      if (mode === 'gcloud') expect(again.initContainers[0].volumeMounts).toHaveLength(2)
    }),
    { seed: 34 },
  )
})

test.each([
  [['--providers=ibm'], 'use some of aws, azure and gcp'],
  [['--providers=azure'], '--azure-tenant-id'],
  [['--azure-tenant-id=a'], '--azure-tenant-id has no effect unless --providers has azure'],
  [['--providers=gcp', '--watch-config-map'], '--watch-config-map has no effect unless --providers has aws'],
  [['--providers=gcp', '--gcp-token-default-mode=0999'], 'use a mode such as 0440'],
  [['--providers=gcp', '--gcp-setup-container-resources={"request":{}}'], 'use JSON such as'],
])('the flags %j are refused', async (flags, cause) => {
  await expect(cloudsFrom(flags)).rejects.toThrow(cause)
})

test("the flags have the originals' meanings", async () => {
  const flags = ['--providers=azure', '--providers=gcp', '--azure-tenant-id=t', '--azure-environment=AZURECHINACLOUD']
  expect(await cloudsFrom([...flags, '--gcp-token-default-mode=0444', '--gcp-token-expiration=2h'])).toMatchObject({
    aws: undefined,
    azure: { authorityHost: 'https://login.chinacloudapi.cn/' },
    gcp: { fileMode: 0o444, tokenExpiration: 7200 },
  })
})
