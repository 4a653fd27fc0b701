import { mkdir, readFile, readdir, rm, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { ConfigError } from '../core/errors.js'

const MARK = '# Written by kube-deputy/packaging, which replaces this file. To keep it as your own, remove this line.'

/** Makes the marked YAML files of a folder equal to these, by their paths in it. Resolves to those paths. */
export async function replaceFiles(directory: string, files: ReadonlyMap<string, string>): Promise<string[]> {
  const wanted = new Map([...files].map(([path, text]) => [join(directory, path), text]))
  const folders = new Set([...wanted.keys()].map(dirname))
  const marked: string[] = []
  for (const folder of folders) {
    await mkdir(folder, { recursive: true })
    for (const entry of await readdir(folder, { withFileTypes: true })) {
      const path = join(folder, entry.name)
      const isMarked = entry.isFile() && path.endsWith('.yaml') && (await readFile(path, 'utf8')).includes(MARK)
      if (isMarked) marked.push(path)
      else if (wanted.has(path))
        throw new ConfigError(`${path} is not a generated file, so nothing was written; move it`)
    }
  }
  for (const [path, text] of wanted) await writeFile(path, `${MARK}\n${text}`)
  for (const path of marked) if (!wanted.has(path)) await rm(path)
  return [...wanted.keys()]
}
