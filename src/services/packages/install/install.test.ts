import { describe, expect, test } from 'vitest'
import { appAnnotations, desiredSpec } from './desired-app.js'
import { mergePackages, selectPackage } from './select.js'

const pkg = (version: string, spec = {}): any => ({
  metadata: { name: `a.b.c.${version}` },
  spec: { refName: 'a.b.c', version, template: { spec: {} }, ...spec },
})
const install = ({
  constraints = '',
  annotations = {},
  last = undefined as string | undefined,
  spec = {},
} = {}): any => ({
  metadata: { annotations },
  spec: { packageRef: { refName: 'a.b.c', versionSelection: { constraints } }, ...spec },
  status: { lastAttemptedVersion: last },
})

describe('selection', () => {
  const packages = [
    pkg('1.0.0'),
    pkg('2.0.0', { kubernetesVersionSelection: { constraints: '>=1.30.2' } }),
    pkg('3.0.0', { kubernetesVersionSelection: { constraints: '>=1.40.0' } }),
    pkg('4.0.0', { kappControllerVersionSelection: { constraints: '>=9.0.0' } }),
    pkg('5.0.0-rc.1'),
  ]
  const select = async (options = {}, from = packages) =>
    (await selectPackage(install(options), from, async () => '1.30.2-gke.100')).spec.version

  test.each([
    [{}, '2.0.0'],
    [{ annotations: { 'packaging.carvel.dev/ignore-kubernetes-version-selection': '' } }, '3.0.0'],
    [{ annotations: { 'packaging.carvel.dev/ignore-kapp-controller-version-selection': '' } }, '4.0.0'],
    [{ constraints: '1.x', last: '2.0.0', annotations: { 'packaging.carvel.dev/downgradable': '' } }, '1.0.0'],
  ])('%j selects %s', async (options, version) => {
    expect(await select(options)).toBe(version)
  })

  test.each([
    [{ constraints: '1.x', last: '2.0.0' }, 'going from 2.0.0 to 1.0.0 is a downgrade'],
    [{ constraints: '3.x' }, '3.0.0 needs kubernetes ">=1.40.0", not 1.30.2'],
    [{ constraints: '9.x' }, 'satisfies "9.x"; there are 5.0.0-rc.1, 4.0.0'],
    [{ constraints: '>4.0.0' }, 'set versionSelection.prereleases'],
    [{ spec: { packageRef: { refName: 'a.b.c' } } }, 'needs a refName and a versionSelection'],
  ])('%j fails', async (options, message) => {
    await expect(select(options)).rejects.toThrow(message)
  })

  test('a local Package hides the global one of its version', () => {
    const local = pkg('1.0.0', { releaseNotes: 'local' })
    expect(mergePackages([local], [pkg('1.0.0'), pkg('2.0.0')])).toEqual([local, pkg('2.0.0')])
  })
})

describe('the App', () => {
  const from = (spec: object) => pkg('1.0.0', { template: { spec } })
  const secret = (name: string) => ({ secretRef: { name } })
  const extended = (annotations: object, spec = {}) =>
    install({
      spec,
      annotations: Object.fromEntries(
        Object.entries(annotations).map(([k, v]) => [`ext.packaging.carvel.dev/${k}`, v]),
      ),
    })

  test('a Package cannot choose who deploys it, or where', () => {
    const chosen = from({
      serviceAccountName: 'admin',
      cluster: {},
      defaultNamespace: 'x',
      noopDelete: true,
      syncPeriod: '1m',
    })
    expect(desiredSpec(install({ spec: { paused: true } }), chosen, '10m0s')).toEqual({
      paused: true,
      syncPeriod: '10m0s',
    })
  })

  test('values go to the first step that takes them, after its own', () => {
    const chosen = from({ template: [{ helmTemplate: { valuesFrom: [{ path: 'v' }] } }, { ytt: {} }] })
    const values = [{ secretRef: { name: 'a', key: 'prod.yaml' } }, secret('b')]
    expect(desiredSpec(install({ spec: { values } }), chosen).template).toEqual([
      { helmTemplate: { valuesFrom: [{ path: 'v' }, ...values] } },
      { ytt: {} },
    ])
    expect(() => desiredSpec(install({ spec: { values } }), from({}))).toThrow('no ytt, helmTemplate or cue step')
    expect(desiredSpec(install({ spec: { values } }), from({ template: [{ cue: {} }] })).template).toEqual([
      { cue: { valuesFrom: values } },
    ])
  })

  test('annotations add overlays, values and credentials, in order of their suffixes', () => {
    const chosen = from({
      fetch: [{ inline: {} }, { git: { url: 'u' } }],
      template: [{ helmTemplate: {} }, { ytt: {} }],
    })
    const annotations = {
      'ytt-paths-from-secret-name.1': 'second',
      'ytt-paths-from-secret-name.0': 'first',
      'helm-template-values-from-secret-name': 'values',
      'helm-template-name': 'release',
      'fetch-1-secret-name': 'login',
    }
    expect(desiredSpec(extended(annotations), chosen)).toMatchObject({
      fetch: [{}, { git: secret('login') }],
      template: [
        { helmTemplate: { name: 'release', valuesFrom: [secret('values')] } },
        { ytt: { inline: { pathsFrom: [secret('first'), secret('second')] } } },
      ],
    })
    expect(() => desiredSpec(extended({ 'fetch-0-secret-name': 'x' }), chosen)).toThrow(
      'no entry at fetch[0] that takes a login',
    )
    expect(() => desiredSpec(extended({ novel: 'x' }), chosen)).toThrow('novel on a PackageInstall is not supported')
  })
})

test('an App lists the annotations that came from its install, and loses only those', () => {
  const [adopt, lookup, mark] = ['adopt', 'helm-lookup', 'from-install'].map(
    (name) => `packages.kube-deputy.dev/${name}`,
  )
  const passed = appAnnotations(install({ annotations: { [adopt]: 'true', [lookup]: 'false' } }), pkg('1.0.0'))
  expect(passed).toMatchObject({ [adopt]: 'true', [lookup]: 'false', [mark]: `${adopt},${lookup}` })
  const left = appAnnotations(install(), pkg('1.0.0'), { [adopt]: 'true', [lookup]: 'false', [mark]: adopt })
  expect(Object.keys(left).filter((key) => key.startsWith('packages.'))).toEqual([lookup])
})
