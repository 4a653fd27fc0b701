import { Secret } from 'kube-deputy/kinds'
import { checkController } from 'kube-deputy/testing'
import { describe, test } from 'vitest'
import * as service from '../../../src/services/secrets/index.js'
import { input, LOGIN, loginFile, PLACEHOLDER, useSecrets } from '../../services/secrets/support.js'
import { rule } from '../../support/cluster.js'
import { bounded, expectNoFailure, timeout } from './support.js'

const world = useSecrets()

const write = (kind, name, spec) => (client, namespace) => client.apply(kind, { metadata: { namespace, name }, spec })
const remove = (kind, name) => (client, namespace) => client.delete(kind, { namespace, name })
const common = () => ({
  cluster: world.cluster,
  kubeconfig: world.account().kubeconfig,
  setUp: (manager) => service.addSecrets(manager),
})

describe('the checker finds nothing in deputy secrets', { timeout }, () => {
  test('through a password, a template of it, and changes to both', async () => {
    const template = (type) =>
      write(service.SecretTemplate, 'out', {
        serviceAccountName: 'reader',
        inputResources: [input('password')],
        template: { type, data: { value: '$(.password.data.password)' } },
      })
    const report = await checkController({
      ...common(),
      prepare: (_, namespace) => world.cluster.createAccount({ namespace, name: 'reader', rules: [rule(['secrets'])] }),
      steps: [
        write(service.Password, 'password', {}),
        template('Opaque'),
        template('example.com/other'),
        (client, namespace) =>
          client.patch(service.Password, { namespace, name: 'password' }, { metadata: { labels: { a: 'b' } } }),
        remove(service.SecretTemplate, 'out'),
      ],
      ...bounded(4),
    })
    expectNoFailure(report)
  })

  test('through an export, its import and a placeholder', async () => {
    const home = (namespace) => `${namespace}-logins`
    const login = (password) => (client, namespace) =>
      client.apply(Secret, {
        metadata: { namespace: home(namespace), name: 'login' },
        type: LOGIN,
        stringData: { '.dockerconfigjson': loginFile({ registry: { password } }) },
      })
    const report = await checkController({
      ...common(),
      setUp(manager, namespace) {
        manager.cache.addNamespace(home(namespace))
        service.addSecrets(manager)
      },
      prepare: (_, namespace) => world.cluster.createNamespace(home(namespace)),
      steps: [
        async (client, namespace) => {
          const metadata = { namespace, name: 'pull', annotations: { [PLACEHOLDER]: '' } }
          await client.create(Secret, { metadata, type: LOGIN, stringData: { '.dockerconfigjson': '{}' } })
          await write(service.SecretImport, 'login', { fromNamespace: home(namespace) })(client, namespace)
          await login('first')(client, namespace)
        },
        (client, namespace) =>
          write(service.SecretExport, 'login', { toNamespace: namespace })(client, home(namespace)),
        login('second'),
        (client, namespace) => remove(service.SecretExport, 'login')(client, home(namespace)),
      ],
      ...bounded(4),
    })
    expectNoFailure(report)
  })

  test("through a CA's renewal", async () => {
    const report = await checkController({
      ...common(),
      steps: [
        write(service.Certificate, 'ca', { isCA: true }),
        write(service.Certificate, 'ca', { isCA: true, commonName: 'renamed' }),
      ],
      ...bounded(2),
    })
    expectNoFailure(report)
  })
})
