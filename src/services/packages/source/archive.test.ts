import { crc32, gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { tarOf, textsOf, tgzOf } from '../../../../test/services/packages/sources.js'
import { PackageError } from '../errors.js'
import { unpack } from './archive.js'
import { Layers } from './layers.js'
import { filesAt } from './tree.js'

const link = (linkpath: string) => ({ type: 'SymbolicLink' as const, linkpath })
const files = async (archive: Buffer, subPath?: string) => textsOf((await unpack(archive, subPath))!)

/** A zip of one stored entry. */
function zipOf(name: string, content: string, { mode = 0o100644, size = content.length } = {}): Buffer {
  const numbers = (width: number, ...values: number[]) =>
    Buffer.concat(
      values.map((value) => Buffer.from(Array.from({ length: width }, (_, i) => (value >>> (8 * i)) & 255))),
    )
  const method = size === content.length ? 0 : 8
  const shared = [
    numbers(2, 20, 0, method, 0, 0),
    numbers(4, crc32(content), content.length, size),
    numbers(2, name.length, 0),
  ]
  const local = Buffer.concat([Buffer.from('PK\x03\x04'), ...shared, Buffer.from(name + content)])
  const tail = [numbers(2, 0, 0, 0), numbers(4, mode << 16, 0), Buffer.from(name)]
  const central = Buffer.concat([Buffer.from('PK\x01\x02\x14\x03'), ...shared, ...tail])
  const end = [
    Buffer.from('PK\x05\x06'),
    numbers(2, 0, 0, 1, 1),
    numbers(4, central.length, local.length),
    numbers(2, 0),
  ]
  return Buffer.concat([local, central, ...end])
}

test('tells formats by their content', async () => {
  const entries = { './': { type: 'Directory' as const }, './a/b.yaml': 'b', empty: '' }
  expect(await files(tarOf(entries))).toEqual({ 'a/b.yaml': 'b', empty: '' })
  expect(await files(tgzOf(entries))).toEqual({ 'a/b.yaml': 'b', empty: '' })
  expect(await files(zipOf('a\\b.yaml', 'b'))).toEqual({ 'a/b.yaml': 'b' })
  expect(await unpack(Buffer.from('kind: ConfigMap'))).toBeUndefined()
})

test('links become copies', async () => {
  const archive = tarOf({
    second: link('first'),
    first: link('lib/a'),
    'app/lib': link('../lib'),
    'lib/a': 'a',
    'lib/b': link('a'),
    hard: { type: 'Link', linkpath: 'lib/a' },
  })
  const paths = ['first', 'second', 'hard', 'lib/a', 'lib/b', 'app/lib/a', 'app/lib/b']
  expect(await files(archive)).toEqual(Object.fromEntries(paths.map((path) => [path, 'a'])))
})

test('leaves out the resource forks of macOS, and whatever is outside the subPath', async () => {
  const archive = tarOf({
    'c/a.yaml': 'a',
    'c/._a.yaml': Buffer.from([0, 5, 0x16, 7, 0]),
    'cc/b': 'b',
    out: link('/x'),
  })
  expect(await files(archive, 'c')).toEqual({ 'a.yaml': 'a' })
  expect(await files(archive, 'c/a.yaml')).toEqual({ 'a.yaml': 'a' })
})

test.each([
  ['a parent path', tarOf({ 'a/../../b': '' }), 'leaves its directory'],
  ['an absolute path', tarOf({ '/b': '' }), 'leaves its directory'],
  ['a parent path in a zip', zipOf('../b', ''), 'invalid relative path'],
  ['a hard link', tarOf({ a: { type: 'Link', linkpath: '../b' } }), 'leaves its directory'],
  ['a device', tarOf({ a: { type: 'CharacterDevice' } }), 'not a file'],
  ['a cut tar', tarOf({ a: 'x'.repeat(2000) }).subarray(0, 1024), 'cannot unpack'],
  ['a cut tgz', tgzOf({ a: 'a' }).subarray(0, 30), 'cannot unpack'],
  ['a zip that unpacks too large', zipOf('a', 'x', { size: 2 ** 30 }), 'limit of 128 MiB'],
])('refuses %s', async (_, archive, message) => {
  await expect(unpack(archive)).rejects.toThrow(message)
})

test.each([
  ['an absolute link', tarOf({ a: link('/somewhere') }), 'outside the fetched directory'],
  ['a parent link', tarOf({ 'a/b': link('../../c') }), 'outside the fetched directory'],
  ['a link in a zip', zipOf('a', '../b', { mode: 0o120777 }), 'outside the fetched directory'],
  ['a loop', tarOf({ a: link('b'), b: link('a') }), 'into a loop'],
  ['a link to its own directory', tarOf({ 'a/f': '', 'a/b': link('.') }), 'into a loop'],
  ['a link to nothing', tarOf({ 'a.yaml': link('gone.yaml') }), 'leads to no file'],
  ['a link to a directory that has gone', tarOf({ 'packages/v1.2.3': link('../gone') }), 'leads to no file'],
  ['a link to such a link', tarOf({ 'a.yaml': link('b.md'), 'b.md': link('gone') }), 'leads to no file'],
])('%s fails whatever reads it', async (_, archive, message) => {
  const tree = (await unpack(archive))!
  expect(() => filesAt(tree, '')).toThrow(message)
})

test('a broken link is passed over by what would not have read it', async () => {
  const archive = tarOf({
    'config/a.yaml': 'a',
    'config/README.md': link('gone'),
    'config/LICENSE': link('../../LICENSE'),
    'docs/old.yaml': link('gone.yaml'),
    result: link('/nix/store/x'),
  })
  const tree = (await unpack(archive))!
  expect(filesAt(tree, 'config').map(([path]) => path)).toEqual(['config/a.yaml'])
  for (const path of ['config/README.md', 'docs', 'result/a.yaml'])
    expect(() => filesAt(tree, path)).toThrow('symbolic link')
})

test('stops at the limits on size and number', async () => {
  const member = gzipSync(Buffer.alloc(1 << 20))
  await expect(unpack(Buffer.concat(Array(200).fill(member)))).rejects.toThrow('limit of 128 MiB')
  const copies = Object.fromEntries(Array.from({ length: 200 }, (_, i) => [`l${i}`, link('a')]))
  await expect(unpack(tarOf({ a: Buffer.alloc(1 << 20), ...copies }))).rejects.toThrow('limit of 128 MiB')
  const many = Buffer.concat(Array(20_001).fill(tarOf({ a: '' }).subarray(0, 512)))
  await expect(unpack(many)).rejects.toThrow('limit of 20000 files')
})

test('stops at the limit on directories, also at those that paths only imply', async () => {
  const deep = tarOf(Object.fromEntries(Array.from({ length: 500 }, (_, i) => [`${i}/${'d/'.repeat(45)}a`, ''])))
  await expect(unpack(deep)).rejects.toThrow('limit of 20000 directories')
  await expect(new Layers().add(deep)).rejects.toThrow('limit of 20000 directories')
})

test('a damaged archive is unpacked or refused, and never leads outside its root', async () => {
  const entries = { 'a/b.yaml': 'b', 'a/c': link('b.yaml'), '.wh.d': '', 'e/': { type: 'Directory' as const } }
  const edits = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.constantFrom(0, 46, 47, 55))), { maxLength: 4 })
  const originals = fc.constantFrom(tarOf(entries), tgzOf(entries), zipOf('a/b.yaml', 'b'))
  const refused = (error: unknown): undefined => {
    expect(error).toBeInstanceOf(PackageError)
  }
  await fc.assert(
    fc.asyncProperty(originals, edits, fc.option(fc.nat(), { freq: 2 }), async (original, changes, cut) => {
      const bytes = Buffer.from(original.subarray(0, cut === null ? undefined : cut % original.length))
      for (const [at, value] of changes) bytes[at % Math.min(bytes.length, 1600)] = value
      // With its checksums mended, a tar's damaged headers are read instead of refused.
      for (let at = 0; bytes.includes('ustar') && at + 512 <= bytes.length; at += 512) {
        const header = bytes.subarray(at, at + 512)
        if (header.includes('ustar'))
          header.write(
            `${header
              .fill(' ', 148, 156)
              .reduce((sum, byte) => sum + byte, 0)
              .toString(8)
              .padStart(6, '0')}\0`,
            148,
          )
      }
      for (const path of (await unpack(bytes).catch(refused))?.keys() ?? [])
        expect(path).not.toMatch(/^\/|(^|\/)\.\.(\/|$)/)
      await new Layers().add(bytes).catch(refused)
    }),
    { seed: 1, numRuns: 1000 },
  )
})
