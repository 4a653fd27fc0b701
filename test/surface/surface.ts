import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { API, ModuleKind, SignatureKind, SymbolFlags, TypeFlags } from 'typescript/sync'

const fromRoot = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url))
const DEEPEST_MEMBER = 3

/** Each entry point's name and source file. */
export function entryPoints() {
  const { name, exports } = JSON.parse(readFileSync(fromRoot('package.json'), 'utf8'))
  return Object.entries(exports)
    .filter(([, target]) => target.default)
    .map(([path, target]) => [name + path.slice(1), fromRoot(target.default.replace(/dist(.*)js$/, 'src$1ts'))])
}

const isOurs = ({ path }) => !path.includes('/node_modules/') && !path.startsWith('bundled:')
const isHidden = (declaration) =>
  declaration.resolve().modifiers?.some((word) => /^(private|protected)$/.test(word.getText()))

/** Public members, through unions and into object types that have no exported name of their own. */
function membersOf(checker, type, named, prefix, depth) {
  if (depth > DEEPEST_MEMBER) return []
  if (type.flags & TypeFlags.Union) {
    return type
      .getTypes()
      .flatMap((part) => (isNamed(part, named) && depth > 1 ? [] : membersOf(checker, part, named, prefix, depth)))
  }
  if (type.flags & TypeFlags.StringLiteral) return [`${prefix} = '${type.value}'`]
  if (!(type.flags & (TypeFlags.Object | TypeFlags.Intersection))) return []
  const parameters = checker.getSignaturesOfType(type, SignatureKind.Call).flatMap((signature) =>
    signature.getParameters().flatMap((parameter, index) => {
      const place = `${prefix}(${index + 1})`
      return [place, ...inner(checker, parameter, named, place, depth)]
    }),
  )
  const properties = checker.getPropertiesOfType(type).flatMap((member) => {
    const { name, declarations } = member
    if (/^[#_]/.test(name) || !declarations.some(isOurs) || declarations.some(isHidden)) return []
    return [`${prefix}.${name}`, ...inner(checker, member, named, `${prefix}.${name}`, depth)]
  })
  return [...parameters, ...properties]
}

const isNamed = (type, named) => named.has(type.getAliasSymbol()?.id) || named.has(type.getSymbol()?.id)

function inner(checker, symbol, named, prefix, depth) {
  const type = checker.getTypeOfSymbol(symbol)
  return isNamed(type, named) ? [] : membersOf(checker, type, named, prefix, depth + 1)
}

function withExports(use) {
  const api = new API({ cwd: fromRoot('') })
  try {
    const entries = entryPoints()
    const options = { strict: true, module: ModuleKind.NodeNext, types: ['node'] }
    const program = api.createProgram(
      entries.map(([, file]) => file),
      options,
    )
    const { checker } = program.getProject()
    const exported = entries.flatMap(([entry, file]) =>
      checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file))).map((symbol) => ({
        entry,
        name: symbol.name,
        symbol: symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol,
      })),
    )
    return use(checker, exported)
  } finally {
    api.close()
  }
}

/** One line for each exported value and type, and for each of their members and parameters. */
export function exportedNames() {
  return withExports((checker, exported) => {
    const named = new Set(exported.map(({ symbol }) => symbol.id))
    return exported.flatMap(({ entry, name, symbol }) => {
      const types = [
        symbol.flags & SymbolFlags.Value && ['value', checker.getTypeOfSymbol(symbol)],
        symbol.flags & SymbolFlags.Type && ['type', checker.getDeclaredTypeOfSymbol(symbol)],
      ].filter(Boolean)
      return types.flatMap(([what, type]) => {
        const line = `${entry} ${what} ${name}`
        // The fields of built-in kinds are Kubernetes' promise.
        return /\/(kinds|schemas)$/.test(entry) ? [line] : [line, ...membersOf(checker, type, named, line, 1)]
      })
    })
  })
}

/** The exported functions, and the methods with parameters of exported types, whose comments have no example. */
export function withoutExample() {
  return withExports((checker, exported) =>
    exported.flatMap(({ name, symbol }) => {
      const members =
        symbol.flags & SymbolFlags.Type ? checker.getPropertiesOfType(checker.getDeclaredTypeOfSymbol(symbol)) : []
      return [symbol, ...members].flatMap(({ name: member, flags, declarations }) => {
        if (!(flags & (SymbolFlags.Function | SymbolFlags.Method))) return []
        const nodes = declarations.filter(isOurs).map((declaration) => declaration.resolve())
        const needsOne = nodes.some(({ parameters }) => flags & SymbolFlags.Function || parameters.length > 0)
        return needsOne && !nodes.some((node) => node.getFullText().includes('@example')) ? `${name}: ${member}` : []
      })
    }),
  )
}

/** One line for each command, argument, flag and choice, hidden flags included. */
export async function commandLines() {
  const source = readFileSync(fromRoot('src/cli/main.ts'), 'utf8')
  const names = [...source.matchAll(/^ {2}\['([\w-]+)', /gm)].map(([, name]) => name)
  const commands = await Promise.all(
    [...names, 'packages-diff'].map(async (name) => (await import(`../../src/cli/commands/${name}.ts`)).command()),
  )
  return commands.flatMap((command) => {
    const choices = (prefix, argChoices: string[] = []) => [
      prefix,
      ...argChoices.map((choice) => `${prefix} = ${choice}`),
    ]
    const flags = command.options.flatMap(({ short, long, flags: usage, argChoices }) => [
      ...(short ? [short] : []),
      ...choices(long, argChoices ?? /<(.+\|.+)>/.exec(usage)?.[1].split('|')),
    ])
    const positions = command.registeredArguments.flatMap(({ argChoices }, index) =>
      choices(`<${index + 1}>`, argChoices),
    )
    return [command.name(), ...[...positions, ...flags].map((item) => `${command.name()} ${item}`)]
  })
}

/** One line for each value that the chart's schema takes. */
export function chartValues() {
  const walk = ({ properties = {} }, prefix) =>
    Object.entries(properties).flatMap(([name, schema]) => [prefix + name, ...walk(schema, `${prefix}${name}.`)])
  return walk(JSON.parse(readFileSync(fromRoot('charts/kube-deputy/values.schema.json'), 'utf8')), '')
}
