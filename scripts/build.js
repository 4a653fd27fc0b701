// node scripts/build.js [DIRECTORY]: esbuild writes the code, in chunks that the entry points share, and tsc the types.
import { execFileSync } from 'node:child_process'
import { readdirSync, readFileSync, rmSync } from 'node:fs'
import { dirname, relative, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { build } from 'esbuild'

const [outdir = 'dist'] = process.argv.slice(2)
const { bin, exports } = JSON.parse(readFileSync('package.json', 'utf8'))
const built = [bin.deputy, ...Object.values(exports).flatMap((entry) => entry.default ?? [])]
const entryPoints = built.map((path) => resolve(path.replace(/dist\/(.*)\.js$/, 'src/$1.ts')))

/** Evaluates that module now, so that the package holds the text and reads no file for it. */
const libraryText = {
  name: 'library-text',
  setup: (hooks) =>
    hooks.onLoad({ filter: /library-text\.js$/ }, async ({ path }) => ({
      contents: JSON.stringify((await import(pathToFileURL(path))).default),
      loader: 'json',
    })),
}

/**
 * esbuild makes a chunk for each set of entry points that share code, and a dozen chunks take 40% longer to import than
 * one. When whatever uses a part of the library imports all of it, there is one such set.
 */
const oneLibraryChunk = {
  name: 'one-library-chunk',
  setup(hooks) {
    const roots = new Set(entryPoints.filter((path) => path !== resolve('src/index.ts')))
    hooks.onResolve({ filter: /^\./ }, ({ kind, path, resolveDir }) => {
      if (kind === 'dynamic-import') roots.add(resolve(resolveDir, path.replace(/js$/, 'ts')))
    })
    hooks.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      if (!roots.has(path) || /^(kinds|schemas|template)\b/.test(relative('src', path))) return undefined
      const library = JSON.stringify(`./${relative(dirname(path), 'src/index.js')}`)
      return { contents: `${readFileSync(path, 'utf8')}import ${library}\n`, loader: 'ts' }
    })
  },
}

rmSync(outdir, { recursive: true, force: true })
await build({
  entryPoints,
  outdir,
  outbase: 'src',
  chunkNames: 'chunks/[name]-[hash]',
  assetNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  packages: 'external',
  sourcemap: true,
  // Stack traces need only positions, and the sources would add 3 MB.
  sourcesContent: false,
  plugins: [libraryText, oneLibraryChunk],
  // Within an ES module, their `require` would become a call that no later bundler can follow.
  loader: { '.cjs': 'copy' },
})
const tsc = ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json', '--outDir', outdir]
execFileSync(process.execPath, tsc, { stdio: 'inherit' })

// tsc declares every module that an entry point's code imports, and users' compilers read only what its types do.
const read = new Set(entryPoints.map((path) => resolve(outdir, relative('src', path).replace(/ts$/, 'd.ts'))))
read.delete(resolve(outdir, 'cli/main.d.ts'))
for (const path of read) {
  for (const [, module] of readFileSync(path, 'utf8').matchAll(/(?:from |import[ (])['"](\.[^'"]*)\.js['"]/g)) {
    read.add(resolve(dirname(path), `${module}.d.ts`))
  }
}
for (const name of readdirSync(outdir, { recursive: true })) {
  const path = resolve(outdir, name)
  if (name.endsWith('.d.ts') && !read.has(path)) rmSync(path)
}
