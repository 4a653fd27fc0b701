import { readdir, readFile } from 'node:fs/promises'
import { join, relative } from 'node:path'
import type { OwnManifest } from '../../support/own-package.js'
import { variantOf } from './variant.js'

const TEMPLATE = 'examples/starter'
const TEMPLATE_NAME = /\bstarter\b/g
/** Dependencies in CommonJS need it for Node's own modules. */
const REQUIRE = "const require = process.getBuiltinModule('module').createRequire(import.meta.url);"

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
  const tools = ['@types/node', 'esbuild', 'tsx', 'typescript'].map(
    (tool) => [tool, own.devDependencies[tool]] as const,
  )
  return json({
    name,
    private: true,
    type: 'module',
    engines: own.engines,
    scripts: {
      build: `esbuild src/main.ts --bundle --platform=node --format=esm --keep-names --outfile=dist/main.mjs --banner:js="${REQUIRE}"`,
      dev: 'tsx src/dev.ts',
      manifests: 'tsx src/write-manifests.ts',
      rbac: 'tsx --test test/controller.spec.ts',
      start: 'node dist/main.mjs',
      test: 'tsc && tsx --test test/*.spec.ts',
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
    noEmit: true,
  },
  include: ['src', 'test'],
})

const DOCKERFILE = `# The base needs only node on its PATH. The image that builds must be based on Debian.
ARG NODE_IMAGE=node:24-trixie-slim
ARG BUILD_IMAGE=\${NODE_IMAGE}

FROM \${BUILD_IMAGE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends tini
WORKDIR /app
COPY . .
RUN npm ci && npm run build

FROM \${NODE_IMAGE}
COPY --from=build /usr/bin/tini-static /usr/local/bin/tini
COPY --from=build /app/dist/main.mjs /app/main.mjs
USER 1000:1000
# As process 1, Node would ignore a SIGTERM that comes while it is loading.
ENTRYPOINT ["tini", "--", "node", "/app/main.mjs"]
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
