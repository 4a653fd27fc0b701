import { readdir, readFile } from 'node:fs/promises'
import { join, relative } from 'node:path'
import type { OwnManifest } from '../../support/own-package.js'
import { variantOf } from './variant.js'

const TEMPLATE = 'examples/starter'
const TEMPLATE_NAME = /\bstarter\b/g

const json = (value: object): string => `${JSON.stringify(value, undefined, 2)}\n`

/** A name that suits npm, a namespace and a field manager alike. */
export function projectName(directoryName: string): string {
  const words =
    directoryName
      .normalize('NFKD')
      .replaceAll(/\p{M}/gu, '')
      .toLowerCase()
      .match(/[a-z\d]+/g) ?? []
  const name = words.join('-').slice(0, 50).replace(/-$/, '')
  // A Service's name must start with a letter, npm would take kube-deputy for the library, and the others are
  // namespaces that are not the project's to own.
  return /^(\d.*|kube-.*|default)$/.test(name) ? `my-${name}` : name || 'controller'
}

function packageJson(name: string, own: OwnManifest, dependency: string): string {
  const tools = ['@types/node', 'tsx', 'typescript'].map((tool) => [tool, own.devDependencies[tool]] as const)
  return json({
    name,
    private: true,
    type: 'module',
    engines: own.engines,
    scripts: {
      build: 'tsc',
      dev: 'tsx src/dev.ts',
      manifests: 'tsx src/print-manifests.ts',
      rbac: 'tsx --test test/controller.spec.ts',
      start: 'node dist/src/main.js',
      test: 'tsc --noEmit && tsx --test test/*.spec.ts',
    },
    dependencies: { [own.name]: dependency, zod: own.dependencies.zod },
    devDependencies: Object.fromEntries(tools),
  })
}

const TSCONFIG = json({
  compilerOptions: {
    target: 'es2023',
    module: 'nodenext',
    types: ['node'],
    strict: true,
    skipLibCheck: true,
    rootDir: '.',
    outDir: 'dist',
  },
  include: ['src', 'test'],
})

const DOCKERFILE = `FROM node:24-alpine AS build
WORKDIR /app
COPY . .
RUN npm ci && npm run build && npm prune --omit=dev

FROM node:24-alpine
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist/src dist/src
USER 1000:1000
CMD ["node", "dist/src/main.js"]
`

/** Every file of a new project, by path. Configuration is made here, since npm and editors would act on a template's. */
export async function projectFiles(
  packageRoot: string,
  own: OwnManifest,
  name: string,
  { dependency, webhook }: { readonly dependency: string; readonly webhook: boolean },
): Promise<Map<string, string | Buffer>> {
  const files = new Map<string, string | Buffer>([
    ['package.json', packageJson(name, own, dependency)],
    ['tsconfig.json', TSCONFIG],
    ['Dockerfile', DOCKERFILE],
    ['.dockerignore', '.git\nnode_modules\ndist\n'],
    ['.gitignore', 'node_modules/\ndist/\n'],
  ])
  const template = join(packageRoot, TEMPLATE)
  for (const entry of await readdir(template, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile()) continue
    const path = join(entry.parentPath, entry.name)
    const text = variantOf(entry.name, await readFile(path, 'utf8'), webhook)
    if (text !== undefined) files.set(relative(template, path), text.replaceAll(TEMPLATE_NAME, name))
  }
  return files
}
