import { lstatSync } from 'node:fs'
import { mkdir, readFile, writeFile } from 'node:fs/promises'
import { basename, dirname, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { Command } from 'commander'
import { ConfigError, toError } from '../../core/errors.js'
import { type OwnManifest, projectFiles, projectName } from '../../tools/init/project.js'
import { packSelf } from '../../tools/init/vendor.js'
import { parseArguments } from '../flags/arguments.js'

const PACKAGE_ROOT = fileURLToPath(new URL('../../..', import.meta.url))

export function command(): Command {
  return new Command('deputy init')
    .description('Writes a small controller project, with tests on a real API server. It overwrites nothing.')
    .argument('<directory>', 'where to write it; the project takes its name')
    .option(
      '--dependency <spec>',
      'where npm gets kube-deputy, such as a git URL (default: a copy of this one, in vendor/)',
    )
}

async function write(directory: string, files: ReadonlyMap<string, string | Buffer>): Promise<void> {
  const taken = [...files.keys()].filter((path) => lstatSync(join(directory, path), { throwIfNoEntry: false }))
  if (taken.length > 0) throw new Error(`it already has ${taken.join(', ')}; choose another directory`)
  // Directories first, so that a file in the way of one leaves no half of a project behind.
  for (const path of files.keys()) await mkdir(dirname(join(directory, path)), { recursive: true })
  for (const [path, contents] of files) await writeFile(join(directory, path), contents, { flag: 'wx' })
}

export async function main(argv: string[]): Promise<void> {
  const parser = command()
  if (!parseArguments(parser, argv)) return
  const [directory = ''] = parser.args
  const { dependency } = parser.opts<{ dependency?: string }>()
  if (directory === '') throw new ConfigError('name a directory, or . for this one')
  if (dependency?.trim() === '') throw new ConfigError("--dependency needs a git URL, or file: and a tarball's path")

  const own = JSON.parse(await readFile(join(PACKAGE_ROOT, 'package.json'), 'utf8')) as OwnManifest
  const name = projectName(basename(resolve(directory)))
  const tarball = `vendor/${own.name}-${own.version}.tgz`
  const files = await projectFiles(PACKAGE_ROOT, own, name, dependency ?? `file:${tarball}`)
  if (dependency === undefined) files.set(tarball, packSelf(PACKAGE_ROOT, own))
  await write(directory, files).catch((cause: unknown) => {
    throw new ConfigError(`cannot write a project to ${directory}: ${toError(cause).message}`, { cause })
  })
  console.log(`Wrote the project "${name}" to ${directory}. There, run:

  npm install
  npm test       # on a real API server
  npm run dev    # the same, left running for kubectl

Then make it yours, starting at src/controller.ts.`)
}
