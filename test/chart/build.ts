import { execFile } from 'node:child_process'
import { cpSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { joinModules } from '../../scripts/join-modules.js'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))

/** Lays the package out in `directory` as the image has it, and resolves to the path of the command. */
export async function buildPackage(directory, { declaration = false } = {}) {
  const flags = ['--noCheck', '--declaration', String(declaration), '--outDir', join(directory, 'dist')]
  const tsc = 'node_modules/typescript/bin/tsc'
  await promisify(execFile)(process.execPath, [tsc, '-p', 'tsconfig.build.json', ...flags], { cwd: ROOT })
  await joinModules(join(directory, 'dist'))
  cpSync(join(ROOT, 'package.json'), join(directory, 'package.json'))
  symlinkSync(join(ROOT, 'node_modules'), join(directory, 'node_modules'))
  return join(directory, 'dist/cli/main.js')
}
