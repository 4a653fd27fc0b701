// Node spends more time finding and linking a small module than running it, so the modules that `import 'kube-deputy'`
// loads are joined into one. Each leaves a file that re-exports its names, so that the rest of the package, which is
// loaded on demand, shares their classes and state.
import { writeFileSync } from 'node:fs'
import { dirname, join, relative, resolve, sep } from 'node:path'
import { build } from 'esbuild'

/** As deep as the modules that find the package's root from their own address. */
const JOINED = 'support/joined.js'

const specifier = (from, to) => `./${relative(dirname(from), to).replaceAll(sep, '/')}`

/** V8 keeps a module's source, in two bytes a character if any needs them. esbuild escapes none in a regular expression. */
const ascii = (source) =>
  source.replace(/[\u0080-\uffff]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)

export async function joinModules(dist) {
  const outfile = resolve(dist, JOINED)
  const keepLazy = ({ kind, path, resolveDir }) =>
    kind === 'dynamic-import' ? { path: specifier(outfile, resolve(resolveDir, path)), external: true } : undefined
  const plugins = [{ name: 'lazy', setup: (hooks) => hooks.onResolve({ filter: /^\./ }, keepLazy) }]
  const common = { absWorkingDir: dist, bundle: true, format: 'esm', platform: 'node', packages: 'external', plugins }
  const inspect = async (entryPoints) =>
    (await build({ ...common, entryPoints, outdir: '.out', outbase: '.', write: false, metafile: true })).metafile

  const files = Object.keys((await inspect(['index.js'])).inputs)
  const modules = Object.values((await inspect(files)).outputs).map(({ entryPoint, exports }, at) => ({
    file: entryPoint,
    names: exports.map((name) => [name, `${name}_${at}`]),
  }))
  const reexport = (pairs, from) => `export { ${pairs.map((pair) => pair.join(' as ')).join(', ')} } from '${from}'\n`

  const contents = modules.map(({ file, names }) => reexport(names, `./${file}`)).join('')
  const { outputFiles } = await build({ ...common, stdin: { contents, resolveDir: dist }, outfile, write: false })
  writeFileSync(outfile, ascii(outputFiles[0].text))
  for (const { file, names } of modules) {
    const path = join(dist, file)
    const back = names.map((pair) => pair.toReversed())
    writeFileSync(path, reexport(back, specifier(path, outfile)))
  }
}
