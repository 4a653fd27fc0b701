import { ConfigError } from './errors.js'
import { type Draft, type KubeObject, keyText } from './object.js'

/** A copy of the draft with `owner` as its controlling owner. `namespace` is absent for a cluster-scoped kind. */
export function withOwner(
  draft: Draft<KubeObject>,
  namespace: string | undefined,
  owner: KubeObject,
): Draft<KubeObject> {
  const { apiVersion, kind, metadata } = owner
  const who = `${kind} ${keyText(metadata)}`
  // The garbage collector would look for the owner beside the object, find none, and delete the object.
  if (metadata.namespace && metadata.namespace !== namespace) {
    throw new ConfigError(`${who} cannot own an object outside its namespace; use a finalizer to clean that up`)
  }
  const others = (draft.metadata?.ownerReferences ?? []).filter(({ uid }) => uid !== metadata.uid)
  const rival = others.find(({ controller }) => controller)
  if (rival) throw new ConfigError(`${who} cannot own an object that ${rival.kind} ${rival.name} already controls`)
  const reference = { apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }
  return { ...draft, metadata: { ...draft.metadata, ownerReferences: [...others, reference] } }
}
