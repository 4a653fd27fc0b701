import { stringifyExactly } from '../../../index.js'
import type { Definition } from '../api.js'
import { type CompiledDefinition, compile, type Dialect } from './definition.js'
import { OPEN } from './layout.js'

/** Gives `undefined` for a definition without hub templates. */
export type Compiler = (definition: Definition) => CompiledDefinition | undefined

/** A parsed template can be a hundred times larger than its text, so only the latest are kept. */
const KEPT_BYTES = 24 * 2 ** 20

/** Remembers each result while its definition lives and there is room. */
export function createCompiler(dialect: Dialect = {}): Compiler {
  const compiled = new WeakMap<Definition, CompiledDefinition | undefined>()
  const kept = new Set<{ readonly definition: WeakRef<Definition>; readonly bytes: number }>()
  let keptBytes = 0
  return (definition) => {
    if (compiled.has(definition)) return compiled.get(definition)
    const json = stringifyExactly(definition)
    const result = json.includes(OPEN) ? compile(definition, json, dialect) : undefined
    compiled.set(definition, result)
    if (!result) return undefined
    kept.add({ definition: new WeakRef(definition), bytes: result.bytes })
    keptBytes += result.bytes
    for (const oldest of kept) {
      if (keptBytes <= KEPT_BYTES) break
      kept.delete(oldest)
      keptBytes -= oldest.bytes
      const key = oldest.definition.deref()
      if (key) compiled.delete(key)
    }
    return result
  }
}
