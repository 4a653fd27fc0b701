import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

/** Part of this package's own package.json. */
export interface OwnManifest {
  readonly name: string
  readonly version: string
  readonly files: readonly string[]
  readonly engines: object
  readonly dependencies: Readonly<Record<string, string>>
  readonly peerDependencies: Readonly<Record<string, string>>
  readonly devDependencies: Readonly<Record<string, string>>
}

/** The folder with this package's package.json, examples and charts. The build's chunks are as deep as this file. */
export const PACKAGE_ROOT: string = fileURLToPath(new URL('../..', import.meta.url))

export function ownManifest(): OwnManifest {
  return JSON.parse(readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8')) as OwnManifest
}
