import { stringifyExactly } from '../../core/exact-numbers.js'
import { ConfigError } from '../../core/errors.js'
import { isRecord } from '../../core/json.js'
import { Policy } from '../../services/policies/index.js'
import type { Manifest } from '../../support/manifests/index.js'

function isMeantAsPolicy({ object: { spec } }: Manifest): boolean {
  return isRecord(spec) && 'policy-templates' in spec
}

/** The policies among the manifests of `files`, or the one named `only`. Throws if there is none. */
export function policiesIn(
  manifests: readonly Manifest[],
  files: readonly string[],
  only: string | undefined,
): Manifest[] {
  const all = manifests.filter(({ object }) => object.apiVersion === Policy.apiVersion && object.kind === Policy.kind)
  const misspelt = manifests.find((manifest) => !all.includes(manifest) && isMeantAsPolicy(manifest))
  if (misspelt) {
    const { file, line, object } = misspelt
    const found = `kind ${stringifyExactly(object.kind)} and apiVersion ${stringifyExactly(object.apiVersion)}`
    throw new ConfigError(`${file}:${line}: found ${found}; a policy has Policy and ${Policy.apiVersion}`)
  }
  if (all.length === 0) throw new ConfigError(`found no Policy (${Policy.apiVersion}) in ${files.join(', ')}`)
  const chosen = all.filter(({ object }) => only === undefined || object.metadata.name === only)
  if (chosen.length > 0) return chosen
  throw new ConfigError(
    `found no policy ${only}; choose from ${all.map(({ object }) => object.metadata.name).join(', ')}`,
  )
}
