import { execFile } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'

const root = resolve(import.meta.dirname, '../..')
const pages = [
  'README.md',
  'CONTRIBUTING.md',
  'CHANGELOG.md',
  'SECURITY.md',
  'bench/README.md',
  'examples/database/README.md',
  'test/costliest/README.md',
  'test/soak/README.md',
  ...readdirSync(join(root, 'docs'), { recursive: true, encoding: 'utf8' }).map((name) => `docs/${name}`),
].filter((page) => page.endsWith('.md'))
const read = (page: string) => readFileSync(resolve(root, page), 'utf8')
const prose = (page: string) => read(page).replace(/^```[^]*?^```/gm, '')
// Inside the checkout, so that the blocks resolve its dependencies.
let scratch: string

function node(...args: string[]) {
  return new Promise<{ failed: boolean; output: string }>((done) => {
    execFile(process.execPath, args, { cwd: root }, (error, stdout, stderr) =>
      done({ failed: error !== null, output: stdout + stderr }),
    )
  })
}

beforeAll(() => {
  scratch = mkdtempSync(join(root, 'scratch-docs-'))
  for (const page of pages) {
    for (const [at, [, named, code]] of [
      ...read(page).matchAll(/^```(?:ts|typescript)(?: file=(\S+))?\n([^]*?)^```/gm),
    ].entries()) {
      const file = named
        ? join(named.includes('.spec.') ? 'test' : 'src', named)
        : `${page.replace(/\W/g, '-')}-${at + 1}.ts`
      mkdirSync(dirname(join(scratch, file)), { recursive: true })
      writeFileSync(join(scratch, file), code!)
    }
  }
  writeFileSync(join(scratch, 'tsconfig.json'), JSON.stringify({ extends: '../tsconfig.json', include: ['.'] }))
})
afterAll(() => rmSync(scratch, { recursive: true }))

test('every TypeScript block compiles', async () => {
  expect(readdirSync(scratch).length).toBeGreaterThan(10)
  expect(await node('node_modules/typescript/bin/tsc', '-p', scratch)).toEqual({ failed: false, output: '' })
})

test("the tutorial's test passes", async () => {
  const { failed, output } = await node(
    'node_modules/tsx/dist/cli.mjs',
    '--tsconfig',
    join(scratch, 'tsconfig.json'),
    join(scratch, 'test/mirror.spec.ts'),
  )
  expect([failed, output]).toEqual([false, expect.stringMatching(/pass 1\n/)])
})

test("the lines that the tutorial's diffs add to are in a new project", () => {
  const edits = [...read('docs/guides/tutorial.md').matchAll(/`(\w+\/[\w.]+\.ts)`[^`]*```diff\n([^]*?)```/g)]
  expect(edits).toHaveLength(3)
  for (const [, file, diff] of edits) {
    for (const [, line] of diff!.matchAll(/^ (.*)/gm)) expect(read(`examples/starter/${file}`)).toContain(line)
  }
})

test("the README's reconcile is the one that examples/mirror tests", () => {
  const reconcileOf = (text: string) =>
    /manager\.controller\(Mirror[^]*?patchStatus.*/.exec(text)?.[0].replace(/\s+/g, ' ')
  expect(reconcileOf(read('README.md'))).toBe(reconcileOf(read('examples/mirror/mirror.ts')) ?? 'a reconcile')
})

test('every link leads to a file, and to a heading there', () => {
  const anchorsOf = (page: string) =>
    [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title!
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  const broken = pages.flatMap((page) =>
    [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? resolve(root, dirname(page), path) : page
      return existsSync(resolve(root, target)) && (!anchor || anchorsOf(target).includes(anchor))
        ? []
        : `${page}: ${link}`
    }),
  )
  expect(broken).toEqual([])
})
