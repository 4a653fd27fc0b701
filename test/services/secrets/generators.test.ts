import { execFileSync } from 'node:child_process'
import { X509Certificate } from 'node:crypto'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { systemClock } from 'kube-deputy'
import { Secret } from 'kube-deputy/kinds'
import { until } from 'kube-deputy/testing'
import { afterAll, describe, expect, test } from 'vitest'
import { Certificate, Password, RSAKey, SSHKey } from '../../../src/services/secrets/index.js'
import { useSecrets } from './support.js'

const world = useSecrets()
const DAY_MS = 86_400_000
const directory = mkdtempSync(join(tmpdir(), 'deputy-secrets-'))
afterAll(() => rmSync(directory, { recursive: true }))

/** Runs a program beside these files. */
function run(command: string, files: Record<string, string> = {}) {
  for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text, { mode: 0o600 })
  const [program, ...args] = command.split(' ')
  return execFileSync(program, args, { cwd: directory, encoding: 'utf8', stdio: 'pipe' })
}

async function setUp(managerOptions = {}) {
  const namespace = await world.cluster.createNamespace()
  const service = await world.start([namespace], {}, managerOptions)
  async function make(kind, name, spec, metadata?) {
    await world.write(kind, namespace, name, spec, metadata)
    await world.reports(kind, namespace, name, 'Succeeded')
    return world.texts(namespace, name)
  }
  async function refuses(kind, name, spec, cause) {
    await world.write(kind, namespace, name, spec)
    await world.reports(kind, namespace, name, 'Failed', cause)
  }
  return { namespace, make, refuses, ...service }
}

describe('passwords and keys', () => {
  test('a password has its length, its classes and its template', async () => {
    const { namespace, make } = await setUp()
    expect(await make(Password, 'bare', undefined)).toEqual({ password: expect.stringMatching(/^[A-Za-z\d]{40}$/) })
    expect((await world.stored(namespace, 'bare')).type).toBe('kubernetes.io/basic-auth')
    const stringData = { value: '$(value)', url: 'db://u:$(value)@h/$$(value)$(other)$(value $$ $(' }
    const secretTemplate = { type: 'Opaque', metadata: { labels: { b: '2' } }, stringData }
    const counts = { digits: 2, symbols: 3, uppercaseLetters: 4, lowercaseLetters: 5 }
    const spec = { ...counts, length: 3, symbolCharSet: '€😀', secretTemplate }
    const { value, url } = await make(Password, 'full', spec, { labels: { a: '1' } })
    const count = (pattern) => value.match(pattern).length
    expect([/\d/g, /[€😀]/gu, /[A-Z]/g, /[a-z]/g, /./gu].map(count)).toEqual([2, 3, 4, 5, 14])
    expect(url).toBe(`db://u:${value}@h/$(value)$(other)$(value $ $(`)
    expect(await world.stored(namespace, 'full')).toMatchObject({
      type: 'Opaque',
      metadata: { labels: { a: '1', b: '2' } },
    })
  })

  test('a password that cannot be made says why', async () => {
    const { namespace, refuses } = await setUp()
    for (const spec of [{ length: 1e9 }, { length: 0 }, { digits: 2n ** 63n - 1025n }])
      await refuses(Password, 'bad', spec, 'from 1 to 65536 characters')
    await refuses(Password, 'bad', { digits: -1 }, 'negative')
    await refuses(Password, 'bad', { symbols: 1, symbolCharSet: '' }, 'symbolCharSet is empty')
    const stringData = { a: '$(value)'.repeat(100_000) }
    await refuses(Password, 'bad', { length: 65_536, secretTemplate: { stringData } }, 'over 1 MiB')
    await refuses(Password, 'bad', { secretTemplate: { stringData: { a: '$(value)' } } }, 'data[password]: Required')
    expect(await world.stored(namespace, 'bad')).toBeUndefined()
  })

  test('a lost reply or a changed spec never replaces a value', async () => {
    const { namespace, make, proxy } = await setUp()
    proxy.hold({ stage: 'events', match: { resource: 'secrets' } })
    const lost = proxy.reset({ stage: 'response', times: 1, match: { resource: 'secrets', method: 'POST' } })
    const first = await make(Password, 'once', { length: 10 })
    expect(lost.hits).toBe(1)
    proxy.clear()
    const { metadata } = await world.stored(namespace, 'once')
    // Stored Secrets have this digest, so it must never be computed in another way.
    expect(metadata.annotations).toEqual({ 'kube-deputy.dev/spec-digest': 'a6840a8244c12cfd11b43d772d9657d9' })
    await world.write(Password, namespace, 'once', { length: 20 })
    await world.reports(Password, namespace, 'once', 'Succeeded', 'the spec has changed since the Secret was made')
    expect(await world.texts(namespace, 'once')).toEqual(first)
    await world.admin.delete(Secret, metadata)
    await world.holds(namespace, 'once', { password: expect.stringMatching(/^.{20}$/) })
    await world.reports(Password, namespace, 'once', 'Succeeded')
  })

  test("somebody else's Secret stays as it is", async () => {
    const { namespace, make, refuses } = await setUp()
    const { metadata } = await world.secret(namespace, 'theirs', { password: 'chosen' })
    for (const kind of [Password, Certificate]) {
      await world.write(kind, namespace, 'theirs', kind === Password ? {} : { isCA: true })
      await world.reports(kind, namespace, 'theirs', 'Succeeded', 'was not made by this object')
    }
    expect((await world.stored(namespace, 'theirs')).metadata.resourceVersion).toBe(metadata.resourceVersion)
    await make(Password, 'taken', {})
    await refuses(RSAKey, 'taken', {}, 'already controlled by Password')
  })

  test('openssl and ssh-keygen derive the same public keys', async () => {
    const { namespace, make } = await setUp()
    const rsa = await make(RSAKey, 'rsa', {})
    expect(run('openssl rsa -in key.pem -check -text -noout', rsa)).toMatch(/2048 bit[^]*RSA key ok/)
    expect(run('openssl rsa -in key.pem -pubout')).toBe(rsa['pub.pem'])
    expect(rsa['key.pem']).toMatch(/^-----BEGIN RSA PRIVATE KEY-----\n/)
    const ssh = await make(SSHKey, 'ssh', {})
    expect(run('ssh-keygen -y -f ssh-privatekey', ssh)).toBe(ssh['ssh-authorizedkey'])
    expect((await world.stored(namespace, 'ssh')).type).toBe('kubernetes.io/ssh-auth')
  })
})

describe('certificates', () => {
  const signedBy = (name, more = {}) => ({ caRef: { name }, ...more })
  const verify = (leaf, ca, flags = '') =>
    run(`openssl verify ${flags}-CAfile ca.pem leaf.pem`, { 'ca.pem': ca['crt.pem'], 'leaf.pem': leaf['crt.pem'] })
  const changed = (namespace, name, before, key = 'crt.pem') =>
    until(async () => {
      const texts = await world.texts(namespace, name)
      return texts && texts[key] !== before[key] && texts
    })

  test('openssl accepts a chain, and a leaf follows its spec and its CA', async () => {
    const { namespace, make, refuses } = await setUp()
    const alternativeNames = ['*.example.com', '10.0.0.1', 'fd00::1', '::ffff:10.0.0.2']
    const spec = signedBy('middle', { alternativeNames, commonName: 'a, O=é+"b"', duration: 30 })
    await refuses(Certificate, 'leaf', spec, "the CA's Secret middle is not found")
    const root = await make(Certificate, 'root', { isCA: true })
    const middle = await make(Certificate, 'middle', signedBy('root', { isCA: true }))
    const leaf = await make(Certificate, 'leaf', spec)
    writeFileSync(join(directory, 'middle.pem'), middle['crt.pem'])
    for (const name of ['hostname a.example.com', 'ip 10.0.0.1', 'ip fd00::1', 'ip 10.0.0.2'])
      expect(verify(leaf, root, `-x509_strict -purpose sslserver -verify_${name} -untrusted middle.pem `)).toMatch('OK')
    expect(() => verify(leaf, root, '-purpose sslclient -untrusted middle.pem ')).toThrow('purpose')
    expect(run('openssl x509 -in leaf.pem -text -noout')).toMatch(/3072 bit[^]*Digital Signature, Key Encipherment/)
    expect(run('openssl x509 -in ca.pem -text -noout')).toMatch('Certificate Sign, CRL Sign')
    expect(run('openssl rsa -in key.pem -pubout', leaf)).toBe(run('openssl x509 -in leaf.pem -pubkey -noout'))
    const parsed = new X509Certificate(leaf['crt.pem'])
    expect({ ...parsed.toLegacyObject().subject }).toEqual({ C: 'USA', O: 'secretgen', CN: spec.commonName })
    expect(Math.round((Date.parse(parsed.validTo) - Date.now()) / DAY_MS)).toBe(30)

    const client = await make(Certificate, 'leaf', signedBy('root', { extendedKeyUsage: ['client_auth'] }))
    expect(verify(client, root, '-purpose sslclient ')).toMatch('OK')
    const renamed = await make(Certificate, 'root', { isCA: true, commonName: 'renamed' })
    expect(renamed['key.pem']).toBe(root['key.pem'])
    expect(verify(await changed(namespace, 'leaf', client), renamed)).toMatch('OK')
    expect((await changed(namespace, 'middle', middle))['key.pem']).toBe(middle['key.pem'])

    const secretTemplate = {
      type: 'kubernetes.io/tls',
      stringData: { 'tls.crt': '$(certificate)', 'tls.key': '$(privateKey)' },
    }
    const before = await world.texts(namespace, 'leaf')
    expect(
      await make(Certificate, 'leaf', signedBy('root', { extendedKeyUsage: ['client_auth'], secretTemplate })),
    ).toEqual({
      'tls.crt': before['crt.pem'],
      'tls.key': before['key.pem'],
    })
    for (const change of [
      signedBy('middle'),
      { isCA: true, secretTemplate },
      { isCA: true, secretTemplate: { stringData: { a: '$(certificate)' } } },
    ])
      await refuses(Certificate, 'root', change, "would lose the CA's key")
    expect(await world.texts(namespace, 'root')).toEqual(renamed)
  }, 120_000)

  test('each is renewed with a third of its life left, and a CA keeps its key', async () => {
    // Real time, but for the timers that are over an hour away, which `skip` brings forward.
    let skippedMs = 0
    const distant = new Map<() => void, number>()
    const clock = {
      now: () => Date.now() + skippedMs,
      monotonic: () => performance.now(),
      after(ms, callback) {
        if (ms < 3_600_000) return systemClock.after(ms, callback)
        distant.set(callback, clock.now() + ms)
        return () => void distant.delete(callback)
      },
    }
    const { namespace, make, settle } = await setUp({ clock })
    async function skip(days) {
      await settle()
      skippedMs += days * DAY_MS
      for (const [callback, at] of distant) if (at <= clock.now() && distant.delete(callback)) callback()
      await settle()
    }
    const ca = await make(Certificate, 'ca', { isCA: true, duration: 30 })
    const stringData = { all: `${ca['crt.pem']}$(privateKey)$(certificate)`, 'crt.pem': '$(certificate)' }
    const leaf = await make(Certificate, 'leaf', signedBy('ca', { duration: 36, secretTemplate: { stringData } }))
    await skip(19.9)
    expect(await world.texts(namespace, 'ca')).toEqual(ca)
    await skip(0.2)
    const renewed = await changed(namespace, 'ca', ca)
    expect(renewed['key.pem']).toBe(ca['key.pem'])
    await skip(3.8)
    expect(await world.texts(namespace, 'leaf')).toEqual(leaf)
    const at = () => `-attime ${Math.round(clock.now() / 1000)} `
    expect(verify(leaf, renewed, at())).toMatch('OK')
    await skip(0.2)
    expect(verify(await changed(namespace, 'leaf', leaf), ca, at())).toMatch('OK')
  }, 120_000)

  test("signs with somebody else's CA, and a bad CA or spec keeps the last certificate", async () => {
    const { namespace, make, refuses } = await setUp()
    run('openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=outside -keyout k -out c')
    const [key, crt] = ['k', 'c'].map((name) => readFileSync(join(directory, name), 'utf8'))
    const outside = { 'crt.pem': crt.replaceAll('\n', '\r\n'), 'key.pem': key }
    await world.secret(namespace, 'outside', outside)
    const leaf = await make(Certificate, 'leaf', signedBy('outside'))
    expect(verify(leaf, outside)).toMatch('OK')
    for (const [texts, cause] of [
      [{ ...outside, 'key.pem': 'hunter2' }, 'needs a certificate in crt.pem and its key'],
      [{ ...outside, 'key.pem': leaf['key.pem'] }, 'has the key of another certificate'],
      [leaf, 'is not a CA'],
    ] as const) {
      await world.secret(namespace, 'outside', texts)
      await world.reports(Certificate, namespace, 'leaf', 'Failed', cause)
    }
    await refuses(Certificate, 'leaf', {}, 'spec.caRef.name is required')
    await refuses(Certificate, 'leaf', signedBy('outside', { duration: 1e15 }), 'spec.duration is over')
    await refuses(
      Certificate,
      'leaf',
      signedBy('outside', { extendedKeyUsage: ['any'] }),
      'server_auth and client_auth',
    )
    await refuses(Certificate, 'leaf', signedBy('outside', { alternativeNames: ['ü.example'] }), 'in ASCII')
    expect(await world.texts(namespace, 'leaf')).toEqual(leaf)

    const stringData = { a: '$(a$(certificate)', b: '$(privateKey)' }
    await refuses(Certificate, 'hidden', { isCA: true, secretTemplate: { stringData } }, 'among malformed text')
    await world.admin.patch(Secret, { namespace, name: 'leaf' }, { metadata: { ownerReferences: null } })
    await refuses(Certificate, 'leaf', signedBy('outside'), 'its Secret is not renewed')
  }, 120_000)
})
