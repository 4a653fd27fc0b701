import { lstatSync } from 'node:fs'
import { mkdir, writeFile } from 'node:fs/promises'
import { basename, dirname, join, resolve } from 'node:path'
import { ConfigError, toError } from '../../core/errors.js'
import { ownManifest, PACKAGE_ROOT } from '../../support/own-package.js'
import { projectFiles, projectName } from './project.js'
import { packSelf } from './vendor.js'

async function write(directory: string, files: ReadonlyMap<string, string | Buffer>): Promise<void> {
  const taken = [...files.keys()].filter((path) => lstatSync(join(directory, path), { throwIfNoEntry: false }))
  if (taken.length > 0) throw new Error(`it already has ${taken.join(', ')}; choose another directory`)
  // Directories first, so that a file in the way of one leaves no half of a project behind.
  for (const path of files.keys()) await mkdir(dirname(join(directory, path)), { recursive: true })
  for (const [path, contents] of files) await writeFile(join(directory, path), contents, { flag: 'wx' })
}

export interface ProjectOptions {
  readonly dependency?: string | undefined
  readonly webhook?: boolean | undefined
}

/** Writes the project, and resolves to its name. Without a `dependency` it gets a copy of this package. */
export async function createProject(
  directory: string,
  { dependency, webhook = false }: ProjectOptions,
): Promise<string> {
  const own = ownManifest()
  const name = projectName(basename(resolve(directory)))
  const tarball = `vendor/${own.name}-${own.version}.tgz`
  const files = await projectFiles(PACKAGE_ROOT, own, name, { dependency: dependency ?? `file:${tarball}`, webhook })
  if (dependency === undefined) files.set(tarball, packSelf(PACKAGE_ROOT, own))
  await write(directory, files).catch((cause: unknown) => {
    throw new ConfigError(`cannot write a project to ${directory}: ${toError(cause).message}`, { cause })
  })
  return name
}
