import fc from 'fast-check'
import { expect, test } from 'vitest'
import { PackageError } from '../errors.js'
import { loginFor } from './login.js'
import { parseReference, referenceText } from './reference.js'

const digest = `sha256:${'a'.repeat(64)}`

test.each([
  ['nginx', { host: 'index.docker.io', path: 'library/nginx', tag: undefined }],
  ['docker.io/nginx:1.27', { host: 'index.docker.io', path: 'library/nginx', tag: '1.27' }],
  ['team/shop', { host: 'index.docker.io', path: 'team/shop' }],
  ['localhost/shop', { host: 'localhost', path: 'shop' }],
  ['registry:5000/a/b__c', { host: 'registry:5000', path: 'a/b__c', tag: undefined }],
  [`[::1]:5000/shop:v1_b@${digest}`, { host: '[::1]:5000', path: 'shop', tag: 'v1_b', digest }],
])('reads %s', (text, expected) => {
  expect(parseReference(text)).toMatchObject(expected)
})

test.each([
  ['https://example.com/shop', 'leave out the scheme'],
  ['example.com/Shop', 'lower-case'],
  ['example.com/../shop', 'its path'],
  ['example.com/shop?a=1', 'its path'],
  ['example.com/shop:', 'its tag'],
  ['example.com:99999/shop', 'its host'],
  ['example.com/shop@sha256:abc', '64 hex digits'],
  ['ann:hunter2@example.com/shop', '"...@example.com/shop" is not'],
])('refuses %s', (text, message) => {
  expect(() => parseReference(text)).toThrow(message)
})

const secretOf = (data: Record<string, string>) => new Map(Object.entries(data).map(([k, v]) => [k, Buffer.from(v)]))
const basic = (login: string) => `Basic ${btoa(login)}`

test.each([
  ['nginx', basic('hub:1')],
  ['example.com/other', basic('all:2')],
  ['example.com/team/shop', basic('team:3')],
  ['example.com/teams', basic('all:2')],
  ['eu.example.com/shop', basic('regions:4')],
  ['example.com:5000/shop', undefined],
  ['example.com.test/shop', undefined],
])('a Docker config gives %s its login', (image, expected) => {
  const auths = {
    'https://index.docker.io/v1/': { auth: btoa('hub:1') },
    'example.com': { username: 'all', password: '2' },
    'example.com/team': { auth: btoa('team:3') },
    '*.example.com': { auth: btoa('regions:4') },
  }
  const secret = secretOf({ '.dockerconfigjson': `\uFEFF${JSON.stringify({ auths })}\r\n` })
  expect(loginFor(secret, parseReference(image))).toBe(expected)
})

test('a plain Secret holds a password or a token, for any host or for its hostname', () => {
  const of = (data: Record<string, string>) => loginFor(secretOf(data), parseReference('example.com/shop'))
  expect(of({ username: 'ann', password: 'p\n' })).toBe(basic('ann:p'))
  expect(of({ token: 't\n', hostname: 'example.com\n' })).toBe('Bearer t')
  expect(of({ token: 't', hostname: 'other.example.com' })).toBeUndefined()
  expect(() => of({ user: 'ann' })).toThrow('needs the keys "username" and "password", or "token"')
})

test('any text is refused, or is a reference that reads back the same and stays within its repository', () => {
  const part = fc.constantFrom(
    ...'/ / : @ . .. - _ a a b.io 0 5000 localhost docker.io [::1] % ? # \\ é'.split(' '),
    digest,
  )
  fc.assert(
    fc.property(fc.oneof(fc.string({ unit: part, maxLength: 8 }), fc.string({ unit: 'binary' })), (text) => {
      let reference
      try {
        reference = parseReference(text)
      } catch (error) {
        expect(error).toBeInstanceOf(PackageError)
        return
      }
      const { host, path } = reference
      expect(parseReference(referenceText(reference))).toMatchObject({ host, path })
      expect(new URL(`https://${host}/v2/${path}/`).pathname).toBe(`/v2/${path}/`)
    }),
    { seed: 1, numRuns: 5000 },
  )
})
