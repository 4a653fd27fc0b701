import { createSecureContext, getCiphers } from 'node:tls'
import { describe, expect, it, vi } from 'vitest'
import { ConfigError } from '../../core/errors.js'
import { defineCommand, flag } from './flags.js'
import { logFlags } from './log.js'
import { tlsFlags, tlsOptions } from './tls.js'

const cli = defineCommand('demo', 'A demo.', {
  port: flag.port(443, 'a port'),
  'in-cluster': flag.boolean(true, 'a switch'),
  'no-cross-refs': flag.boolean(false, 'a switch with a negative name'),
  wait: flag.duration('1m', 'a duration'),
  namespaces: flag.list([], 'a list'),
  mode: flag.choice(['strict', 'cached'], 'strict', 'a choice'),
  listen: flag.address(':8080', 'an address'),
  name: flag.string('x', 'text'),
  kubeconfig: flag.optional('a path'),
  ...logFlags,
  ...tlsFlags,
})

describe('Go-style flags', () => {
  it.each([
    [[], { port: 443, 'in-cluster': true, wait: 60_000, namespaces: [], kubeconfig: undefined }],
    [['--port=1', '--port', '2'], { port: 2 }],
    [['-port', '8443', '-in-cluster=false'], { port: 8443, 'in-cluster': false }],
    [['--in-cluster=F', '--no-cross-refs'], { 'in-cluster': false, 'no-cross-refs': true }],
    [['--logtostderr', '-v=4', '--log_dir', '/var/log'], { v: 4 }],
    [['-v', '2'], { v: 2 }],
    [['-v5'], { v: 5 }],
    [['--wait=1m30s'], { wait: 90_000 }],
    [['--namespaces=a, b,', '--namespaces', 'c'], { namespaces: ['a', 'b', 'c'] }],
    [['--name', '--help'], { name: '--help' }],
    [['--name=a=b', '--kubeconfig='], { name: 'a=b', kubeconfig: undefined }],
    [['--name='], { name: '' }],
    [[], { listen: { host: undefined, port: 8080 } }],
    [['--listen=[::1]:80'], { listen: { host: '::1', port: 80 } }],
    [['--listen=0'], { listen: undefined }],
  ])('reads %j', (argv, expected) => {
    expect(cli.parse(argv)).toMatchObject(expected)
  })

  it.each([
    [['--prot=1'], "unknown option '--prot' (Did you mean --port?); see deputy demo --help"],
    [['--constructor'], "unknown option '--constructor'; see deputy demo --help"],
    [['--port'], 'the flag --port needs a value, as in --port=VALUE'],
    [['--port=70000'], 'invalid value "70000" for --port: use a whole number from 0 to 65535'],
    [['--in-cluster', 'false'], 'unexpected argument "false"; write a switch as --name=false'],
    [['--in-cluster=no'], 'invalid value "no" for --in-cluster: use true or false'],
    [['--wait=10'], 'invalid value "10" for --wait: use a duration such as 100ms or 1m30s'],
    [['--mode=fast'], 'invalid value "fast" for --mode: use one of strict, cached'],
    [['--listen=8080'], 'for --listen: use host:port'],
    [['--tls-min-version=1.4'], 'use 1.0 to 1.3'],
    [['--tls-cipher-suites=TLS_NOPE'], 'TLS_NOPE is unknown'],
  ])('refuses %j in one line', (argv, message) => {
    expect(() => cli.parse(argv)).toThrow(ConfigError)
    expect(() => cli.parse(argv)).toThrow(message)
  })

  it('prints help without the ignored flags', () => {
    const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true)
    const result = cli.parse(['-h'])
    const text = write.mock.calls.join('')
    write.mockRestore()
    expect(result).toBeUndefined()
    expect(text).toContain('--wait <duration>')
    expect(text).not.toContain('vmodule')
  })

  it('turns IANA suites into ones that OpenSSL knows', () => {
    const suites =
      ' TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305 ,TLS_RSA_WITH_AES_128_CBC_SHA'
    const options = tlsOptions(cli.parse(['--tls-min-version=VersionTLS11', '--tls-cipher-suites', suites])!)
    const names = ['ECDHE-RSA-AES256-GCM-SHA384', 'ECDHE-ECDSA-CHACHA20-POLY1305', 'AES128-SHA']
    expect(options.minVersion).toBe('TLSv1.1')
    expect(options.ciphers.split(':').slice(3)).toEqual([...names, '@SECLEVEL=0'])
    expect(getCiphers()).toEqual(expect.arrayContaining(names.map((name) => name.toLowerCase())))
    expect(() => createSecureContext(options)).not.toThrow()
  })
})
