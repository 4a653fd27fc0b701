import { execFile } from 'node:child_process'
import { cpSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))

/** Lays the package out in `directory` as the image has it, and resolves to the path of the command. */
export async function buildPackage(directory) {
  await promisify(execFile)(process.execPath, ['scripts/build.js', join(directory, 'dist')], { cwd: ROOT })
  cpSync(join(ROOT, 'package.json'), join(directory, 'package.json'))
  symlinkSync(join(ROOT, 'node_modules'), join(directory, 'node_modules'))
  return join(directory, 'dist/cli/main.js')
}
