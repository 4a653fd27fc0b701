import { expect, test } from 'vitest'
import { parseConfig } from './config.js'
import { toData } from './references.js'

const parsed = (data: Record<string, string>) =>
  parseConfig(toData(data, undefined), { extraCa: 'from the flag' }, { KUBERNETES_SERVICE_HOST: '10.96.0.1' })

test('without settings, the flags and the defaults apply', () => {
  expect(parsed({ httpProxy: '' })).toMatchObject({
    extraCa: 'from the flag',
    proxies: { http: undefined, https: undefined },
    deployRawOptions: [],
    appDefaultSyncPeriodMs: 30_000,
    appMinimumSyncPeriodMs: 30_000,
    installDefaultSyncPeriod: '10m0s',
  })
})

test('reads settings as they are saved from files, and keeps periods to 30 s at least', () => {
  const config = parsed({
    httpsProxy: '\uFEFFproxy.test:3128\r\n',
    noProxy: '.svc,KAPPCTRL_KUBERNETES_SERVICE_HOST',
    dangerousSkipTLSVerify: 'A.test, b.test:5000\n',
    appDefaultSyncPeriod: '5m\n',
    appMinimumSyncPeriod: '1s',
    packageInstallDefaultSyncPeriod: '1s',
  })
  expect(config).toMatchObject({
    proxies: { https: new URL('http://proxy.test:3128'), noProxy: '.svc,10.96.0.1' },
    unverifiedHosts: ['a.test', 'b.test:5000'],
    appDefaultSyncPeriodMs: 300_000,
    appMinimumSyncPeriodMs: 30_000,
    installDefaultSyncPeriod: '30s',
  })
})

test.each(['caCerts', 'httpProxy', 'kappDeployRawOptions', 'appDefaultSyncPeriod', 'packageInstallDefaultSyncPeriod'])(
  'names a bad %s, and does not quote it',
  (key) => {
    expect(() => parsed({ [key]: 'ftp://hunter2' })).toThrow(new RegExp(`^"${key}" in (?!.*hunter2)`))
  },
)

test.each(['HTTPS_PROXY', 'httpsproxy', 'https-proxy'])('refuses %s, which would skip the proxy', (key) => {
  expect(() => parsed({ [key]: 'proxy.test' })).toThrow('must be spelt "httpsProxy"')
})
