import { stringifyExactly, toError, withValueAt } from '../../../index.js'
import { listed, PackageError } from '../errors.js'
import { configOf, type KappConfig, type WaitRule } from '../kapp/config.js'
import { type Deploy, withVersions } from '../kapp/versions.js'
import { Package, storedName } from '../kinds.js'
import { LIMITS } from '../limits.js'
import { isKappConfig, type Manifest } from '../render/manifests.js'
import { type Directives, directivesOf, isLeftAsItIs } from './directives.js'
import { CRD, fieldAt, groupKind, idOf, type ObjectRef, refOf } from './objects.js'
import type { DeployOptions } from './options.js'
import { assertAcyclic, countOf, type Ordered, ordered, rankOf, type Rules } from './order.js'

export interface Placement {
  readonly defaultNamespace: string
  readonly options: Pick<DeployOptions, 'intoNs' | 'mapNs' | 'allowEmpty' | 'prune' | 'filter'>
  /** Whether the object's kind is namespaced, or `undefined` if the cluster does not serve it. */
  readonly isNamespaced: (manifest: Manifest) => boolean | undefined
  /** The time of day. */
  readonly now: number
}

/** The rendered objects, each once and in its namespace. */
export interface Output {
  readonly manifests: readonly Manifest[]
  /** Rendered, but not matched by the filter. */
  readonly excluded: readonly ObjectRef[]
  readonly config: KappConfig
  readonly isServed: (manifest: Manifest) => boolean
}

/** One object, with its place in the cluster and in the order. */
export interface Planned extends Ordered {
  readonly id: string
  readonly ref: ObjectRef
  readonly manifest: Manifest
  /** Without a version. */
  readonly renderedName: string
  readonly directives: Directives
  readonly rules: Rules
  readonly waitRule: WaitRule | undefined
  /** False until the cluster knows its kind. */
  readonly served: boolean
  /** The CRD of its kind, if that is applied too. */
  readonly definition: Manifest | undefined
}

export interface Plan {
  readonly items: readonly Planned[]
  /** Neither applied nor pruned: what the filter left out, and earlier versions. */
  readonly spared: readonly ObjectRef[]
  readonly config: KappConfig
}

const definedKind = (crd: Manifest): string =>
  `${String(fieldAt(crd, 'spec.names.kind'))}.${String(fieldAt(crd, 'spec.group'))}`

const definitionsIn = (manifests: readonly Manifest[]): Map<string, Manifest> =>
  new Map(manifests.filter((crd) => groupKind(crd) === CRD).map((crd) => [definedKind(crd), crd]))

/** Works on every object, and throws one error that names each that failed. */
function forAll<T extends { readonly manifest: Manifest }>(objects: readonly T[], work: (object: T) => void): void {
  const problems: string[] = []
  for (const object of objects) {
    try {
      work(object)
    } catch (error) {
      problems.push(`${object.manifest.kind} ${object.manifest.metadata.name}: ${toError(error).message}`)
    }
  }
  if (problems.length > 0) throw new PackageError(listed(problems))
}

function withStoredName(manifest: Manifest): Manifest {
  if (groupKind(manifest) !== groupKind(Package)) return manifest
  return withValueAt(manifest, ['metadata', 'name'], storedName(manifest.metadata.name))
}

/** Decides where each object goes. */
export function placeOutput(rendered: readonly Manifest[], placement: Placement): Output {
  const { allowEmpty, prune, filter } = placement.options
  const objects = rendered.filter((manifest) => !isKappConfig(manifest)).map(withStoredName)
  if (objects.length === 0 && prune && !allowEmpty) {
    throw new PackageError(
      'the output holds no objects, which would delete everything; to allow that, add the raw option --dangerous-allow-empty-list-of-resources',
    )
  }
  const definitions = definitionsIn(objects)
  const placed = new Map<string, Manifest>()
  forAll(
    objects.map((manifest) => ({ manifest })),
    ({ manifest }) => {
      const definition = definitions.get(groupKind(manifest))
      const namespaced =
        placement.isNamespaced(manifest) ?? (!definition || fieldAt(definition, 'spec.scope') !== 'Cluster')
      const object = withValueAt(
        manifest,
        ['metadata', 'namespace'],
        namespaced ? namespaceOf(manifest, placement) : undefined,
      )
      const twin = placed.get(idOf(refOf(object)))
      if (twin && stringifyExactly(twin) !== stringifyExactly(object)) {
        throw new PackageError('it is rendered twice, with different contents')
      }
      placed.set(idOf(refOf(object)), object)
    },
  )
  const isIncluded = (manifest: Manifest): boolean => filter?.(manifest, placement.now) ?? true
  return {
    manifests: [...placed.values()].filter(isIncluded),
    excluded: [...placed.values()].filter((manifest) => !isIncluded(manifest)).map(refOf),
    config: configOf(rendered),
    isServed: (manifest) => placement.isNamespaced(manifest) !== undefined,
  }
}

function namespaceOf({ metadata }: Manifest, { defaultNamespace, options: { intoNs, mapNs } }: Placement): string {
  const namespace = intoNs || metadata.namespace || defaultNamespace
  if (mapNs.size === 0) return namespace
  const mapped = mapNs.get(namespace)
  if (!mapped) throw new PackageError(`mapNs has no entry for the namespace "${namespace}"`)
  return mapped
}

/** Decides each object's name and turn. Throws for anything that can be seen to be wrong before writing. */
export function planDeployment(output: Output, deploy: Deploy): Plan {
  const { config } = output
  const { objects, earlier } = withVersions(output.manifests, config, deploy)
  const definitions = definitionsIn(output.manifests)
  const appliedDefinitions = new Map([...definitions].filter(([, crd]) => !isLeftAsItIs(crd)))
  const planned = new Map<string, Omit<Planned, keyof Ordered> & { rank: number }>()
  let ruleCount = 0
  forAll(objects, ({ manifest, renderedName }) => {
    if (ruleCount > LIMITS.changeRules) return
    const ref = refOf(manifest)
    if (planned.has(idOf(ref))) throw new PackageError('it is rendered, and is also the name of a versioned object')
    const directives = directivesOf(manifest, config)
    const served = output.isServed(manifest)
    const rules = rulesOf(manifest, directives, served, definitions.has(groupKind(ref)))
    ruleCount += countOf(rules)
    const waitRule = config.waitRules.find(({ resourceMatchers }) => resourceMatchers(manifest))
    planned.set(idOf(ref), {
      id: idOf(ref),
      ref,
      manifest,
      renderedName,
      directives,
      rules,
      waitRule,
      served,
      definition: appliedDefinitions.get(groupKind(ref)),
      rank: rankOf(ref),
    })
  })
  if (ruleCount > LIMITS.changeRules) {
    throw new PackageError(`the objects have more than the limit of ${LIMITS.changeRules} change groups and rules`)
  }
  const items = ordered([...planned.values()])
  assertAcyclic(items)
  assertAcyclic(items.map((item) => ({ ...item, ...item.directives.deleting })))
  return { items, spared: [...output.excluded, ...earlier], config }
}

function rulesOf(manifest: Manifest, directives: Directives, served: boolean, isDefinedHere: boolean): Rules {
  const { apiVersion, kind, metadata } = manifest
  const { upserting } = directives
  // A change rule may wait for an operator that brings the kind with it.
  const waits = [...upserting.needs, ...upserting.optional.needs].some((need) => need.startsWith('after '))
  if (!served && !isDefinedHere && directives.mode === 'apply' && !waits) {
    throw new PackageError(`the cluster does not serve ${kind} (${apiVersion}), and the output has no CRD for it`)
  }
  const [needs, provides] = [[...upserting.needs], [...upserting.provides]]
  if (directives.hasDefaultRules && metadata.namespace) needs.push(`namespace ${metadata.namespace}`)
  if (directives.hasDefaultRules && isDefinedHere) needs.push(`kind ${groupKind(manifest)}`)
  if (groupKind(manifest) === 'Namespace') provides.push(`namespace ${metadata.name}`)
  if (groupKind(manifest) === CRD) provides.push(`kind ${definedKind(manifest)}`)
  return { needs, provides, optional: upserting.optional }
}
