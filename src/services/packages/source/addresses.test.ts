import { expect, test } from 'vitest'
import { createAddressCheck } from './addresses.js'

// The rule is a pure function: nothing here opens a connection.
const byDefault = createAddressCheck()

test.each([
  ['loopback', ['127.0.0.1', '127.255.0.9', '0.0.0.0', '::1', '::', '0:0:0:0:0:0:0:1', '::ffff:7f00:1', '::127.0.0.1']],
  [
    'link-local',
    ['169.254.169.254', '169.254.0.1', '::ffff:169.254.170.2', '64:ff9b::a9fe:a9fe', 'fe80::1%eth0', 'FEBF::1'],
  ],
  ['cloud metadata', ['100.100.100.200', 'fd00:ec2::254', 'fd20:ce::254']],
])('refuses %s addresses', (what, addresses) => {
  for (const ip of addresses) expect(() => byDefault(ip), ip).toThrow(`is a ${what} address`)
})

test('admits public and private addresses', () => {
  const addresses = ['192.0.2.1', '10.0.0.1', '128.0.0.1', '169.255.0.1', '2001:db8::1', 'fd12::1', '64:ff9b::c000:201']
  for (const ip of addresses) expect(() => byDefault(ip), ip).not.toThrow()
})

test('the operator can deny more, and allow exceptions', () => {
  const check = createAddressCheck({ deny: ['10.0.0.0/8'], allow: ['10.1.0.0/16', '127.0.0.1'] })
  for (const ip of ['10.1.2.3', '127.0.0.1']) expect(() => check(ip)).not.toThrow()
  for (const ip of ['10.2.0.1', '::ffff:10.2.0.1']) expect(() => check(ip)).toThrow('a range that the operator denies')
  expect(() => check('127.0.0.2')).toThrow('--allow-addresses')
})

test('refuses what is not an address', () => {
  expect(() => byDefault('localhost')).toThrow('not an IP address')
  for (const range of ['localhost', '10.0.0.0/33', '10.0.0.0/', '']) {
    expect(() => createAddressCheck({ allow: [range] })).toThrow(`"${range}" is not an address or a range`)
  }
})
