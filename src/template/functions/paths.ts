import { posix } from 'node:path'
import { checkItems, spend } from '../budget.js'
import { type Functions, fn } from '../values/signature.js'

function clean(path: string): string {
  // Node's normalisation takes more than linear time on a long run of `..`.
  checkItems(path.length * 8)
  spend(path.length)
  return posix.normalize(path).replace(/(?<=[^])\/$/, '')
}

function extension(path: string): string {
  const dot = path.lastIndexOf('.')
  return dot > path.lastIndexOf('/') ? path.slice(dot) : ''
}

const slashed = {
  base: fn(['string'], (path) => (path ? posix.basename(path) || '/' : '.')),
  dir: fn(['string'], (path) => clean(path.slice(0, path.lastIndexOf('/') + 1))),
  clean: fn(['string'], clean),
  ext: fn(['string'], extension),
  isAbs: fn(['string'], (path) => path.startsWith('/')),
}

/** The `os` forms are those of Linux on every host, so that a template means the same everywhere. */
export const pathFunctions: Functions = {
  ...slashed,
  osBase: slashed.base,
  osDir: slashed.dir,
  osClean: slashed.clean,
  osExt: slashed.ext,
  osIsAbs: slashed.isAbs,
}
