import { expect, test } from 'vitest'
import { proxyFromEnvironment } from './proxy.js'

test.each([
  ['api.example.com', '', true],
  ['api.example.com', '*', false],
  ['api.example.com', 'other.com, EXAMPLE.com', false],
  ['badexample.com', 'example.com', true],
  ['example.com', '.example.com', true],
  ['api.example.com', '*.example.com', false],
  ['example.com:6443', 'example.com:443', true],
  ['example.com:6443', 'example.com:6443', false],
  ['192.0.2.7', '192.0.2.0/24', false],
  ['192.0.2.7', '192.0.3.0/24,192.0.2.0/99', true],
  ['[2001:db8::1]', '2001:db8::/32', false],
  ['[2001:db8::1]', '2001:db8:0::1', false],
  ['localhost', '', false],
  ['127.0.0.2', '', false],
])('%s with NO_PROXY=%s is proxied: %s', (host, exempt, proxied) => {
  const proxy = proxyFromEnvironment(new URL(`https://${host}`), {
    https_proxy: 'proxy.invalid:3128',
    NO_PROXY: exempt,
  })
  expect(proxy?.href).toBe(proxied ? 'http://proxy.invalid:3128/' : undefined)
})
