import { join } from 'node:path'
import { create } from 'tar'
import { PackageError } from '../../errors.js'
import { LIMITS } from '../../limits.js'
import type { Sandbox } from '../../sandbox.js'
import { unpack } from '../../source/archive.js'
import { assertReadable, isNoPartOfChart } from '../../source/broken-links.js'
import { checkSize, parentsOf, subtree, type Tree, TreeBuilder } from '../../source/tree.js'
import { type Room, roomFor } from '../../step.js'

const PACKED_SUBCHART = /(^|\/)charts\/[^/]+\.tgz$/

const directoryOf = (archive: string): string => archive.replace(/\.tgz$/, '')

/** Unpacks the packaged charts within a chart, so that the size limits and the schema check see all that Helm will. */
export async function expandSubcharts(chart: Tree, room: Room): Promise<Tree> {
  const builder = new TreeBuilder()
  let unpackedBytes = 0
  async function add(prefix: string, files: Tree, depth: number): Promise<void> {
    if (depth > LIMITS.indirections) throw new PackageError(`charts are nested more than ${LIMITS.indirections} deep`)
    assertReadable(files, isNoPartOfChart)
    for (const [path, content] of files) {
      if (!PACKED_SUBCHART.test(path)) {
        builder.add(prefix + path, content)
        continue
      }
      const packed = await unpack(content, '', room)
      if (!packed) throw new PackageError(`"${prefix}${path}" is not a packaged chart`)
      for (const { length } of packed.values()) checkSize((unpackedBytes += length), 0)
      await roomFor(room, 'unpackedBytes', unpackedBytes)
      const inner = new Map([...packed].map(([file, bytes]) => [file.slice(file.indexOf('/') + 1), bytes]))
      await add(`${prefix}${directoryOf(path)}/`, inner, depth + 1)
    }
  }
  await add('', chart, 0)
  return builder.tree
}

/**
 * Writes the files that were checked to `chart/`, with the subcharts that came packaged packed again. Helm applies a
 * parent's `.helmignore` to the files in directories, and not to those in archives.
 */
export async function writeChart(sandbox: Sandbox, original: Tree, expanded: Tree): Promise<void> {
  const archives = [...original.keys()].filter((path) => PACKED_SUBCHART.test(path))
  const unpacked = new Set(archives.map(directoryOf))
  const isPacked = (path: string): boolean => parentsOf(path).some((parent) => unpacked.has(parent))
  await sandbox.write('chart', [
    ...[...expanded].filter(([path]) => !isPacked(path)),
    ...archives.map((archive) => [archive, ''] as const),
  ])
  for (const [index, archive] of archives.entries()) {
    await sandbox.write(`packed/${index}`, subtree(expanded, directoryOf(archive)))
    const file = join(sandbox.root, 'chart', archive)
    await create({ gzip: { level: 1 }, cwd: join(sandbox.root, 'packed'), file }, [String(index)])
  }
}
