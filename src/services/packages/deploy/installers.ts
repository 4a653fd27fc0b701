// Which field managers of an object that is being adopted were its installers. Their fields become the App's, so that
// what the manifest lacks goes. Those of controllers, and of edits by hand, stay.
import { getOrInsert, isRecord, jsonEqual, type KubeObject, parseExactly, valueAt } from '../../../index.js'
import type { Manifest } from '../render/manifests.js'

/** These write whole manifests. One of them may own little, if it came after another. */
const INSTALLER =
  /^(kubectl(-(client-side-apply|create|replace))?|before-first-apply|helm(\.exe)?|(helm|kustomize)-controller|argocd-.*controller|Terraform|terraform-provider-.*|pulumi-.*)$/
const BY_HAND = /^kubectl-(edit|patch|scale|rollout|set|label|annotate)$/

type Pair = readonly [wanted: unknown, live: unknown]

/** For each value in a set of managed fields, the manifest's and the live one. The keys of list items say nothing. */
function valuesIn(fields: unknown, [wanted, live]: Pair, keys: readonly string[] = []): Pair[] {
  if (wanted === undefined) return []
  const members = Object.entries(isRecord(fields) ? fields : {}).filter(([member]) => member !== '.')
  if (members.length === 0) return [[wanted, live]]
  const indexes = new Map<string, Map<string, unknown>[]>()
  return members.flatMap(([member, inner]) => {
    const name = member.slice(2)
    if (member.startsWith('f:'))
      return keys.includes(name) ? [] : valuesIn(inner, [valueAt(wanted, [name]), valueAt(live, [name])])
    const key = member.startsWith('k:') && parseExactly(name)
    if (!isRecord(key)) return []
    // The server fills in a port's protocol.
    const names = Object.keys(key).filter((field) => field !== 'protocol')
    const textOf = (item: unknown): string => names.map((field) => String(valueAt(item, [field]))).join()
    const lists = getOrInsert(indexes, names.join(), () =>
      [wanted, live].map((list) => new Map((Array.isArray(list) ? list : []).map((item) => [textOf(item), item]))),
    )
    return valuesIn(inner, [lists[0]?.get(textOf(key)), lists[1]?.get(textOf(key))], Object.keys(key))
  })
}

/**
 * Those that are known by name, and whichever wrote the most of what the manifest says. An installer of an older version
 * may agree with it in nothing, and counts if nobody else has written any of its fields.
 */
export function installersOf(live: KubeObject, manifest: Manifest): string[] {
  const writers = (live.metadata.managedFields ?? []).flatMap((entry) => {
    const manager = String(valueAt(entry, ['manager']))
    if (valueAt(entry, ['subresource']) || BY_HAND.test(manager)) return []
    const values = valuesIn(valueAt(entry, ['fieldsV1']), [manifest, live])
    return { manager, shared: values.length, equal: values.filter((pair) => jsonEqual(...pair)).length }
  })
  const [first, second] = writers.filter(({ shared }) => shared > 0).sort((a, b) => b.equal - a.equal)
  const isAuthor = first !== undefined && (first.equal > 0 || !second)
  return writers
    .map(({ manager }) => manager)
    .filter((name) => INSTALLER.test(name) || (isAuthor && name === first.manager))
}
