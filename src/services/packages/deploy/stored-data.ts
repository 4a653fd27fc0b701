// Whether deleting an object would destroy data that no manifest brings back.
import {
  DELETE_CONTENTS,
  getOrInsert,
  hasCode,
  isAloneOrConsents,
  type KubeObject,
  type Proof,
} from '../../../index.js'
import { OWNED_FOR_DELETION } from '../kapp/labels.js'
import { App } from '../kinds.js'
import { SearchBudget } from '../search-budget.js'
import { createFinder } from './absence.js'
import { decodeInventory } from './inventory.js'
import { CLAIMS, CRD, fieldAt, groupKind, idOf, type ObjectRef, refOf, refText } from './objects.js'
import { OWNER_LABEL, ownerFor } from './ownership.js'
import { kubeconfigRef } from './remote.js'
import { isDeployer, type ReadDeployer } from './succession.js'
import type { Target } from './target.js'

export interface DataSources {
  readonly target: Target
  /** From the server. An account may have rights to an install, and none to its App. */
  readonly readDeployer: ReadDeployer
}

export type DataCheck = (object: KubeObject) => Promise<Proof>

const SETS = 'StatefulSet.apps'
const DATA = [
  'PersistentVolumeClaim',
  'PersistentVolume',
  'VolumeSnapshot.snapshot.storage.k8s.io',
  'VolumeSnapshotContent.snapshot.storage.k8s.io',
]

const isData = (ref: ObjectRef): boolean => DATA.includes(groupKind(ref))

/** An owner reference has no namespace. */
const nameOf = (ref: ObjectRef): string => `${groupKind(ref)} ${ref.name}`

function unlessForbidden(error: unknown): undefined {
  if (!hasCode(error, 403)) throw error
}

export const consents = ({ metadata }: KubeObject): boolean => metadata.annotations?.[DELETE_CONTENTS] === 'true'

/** Make one for each pass: it lists each namespace's claims once. What a container holds is another question. */
export function createDataCheck({ target, readDeployer }: DataSources): DataCheck {
  const find = createFinder(target)
  const ancestorsByNamespace = new Map<string | undefined, Promise<Map<string, ObjectRef>>>()

  /** By `nameOf`, the objects whose deletion the garbage collector would carry on to a claim, as far as the account sees. */
  async function ancestorsOfClaims(namespace: string | undefined): Promise<Map<string, ObjectRef>> {
    const owners = new Map<string, { ref: ObjectRef; claim: ObjectRef }>()
    const budget = new SearchBudget('of any claim')
    function note({ metadata }: KubeObject, claim: ObjectRef): void {
      for (const { apiVersion, kind, name } of metadata.ownerReferences ?? []) {
        const ref = { apiVersion, kind, namespace: claim.namespace, name }
        // A pod's own claim is meant to last no longer than the pod.
        if (kind !== 'Pod' && !owners.has(idOf(ref))) owners.set(idOf(ref), { ref, claim })
      }
    }
    await target
      .scan({ ...CLAIMS, namespace }, undefined, (claim) => {
        budget.countObject(claim, false)
        if (!claim.metadata.deletionTimestamp && !consents(claim)) note(claim, refOf(claim))
      })
      .catch(unlessForbidden)
    for (const { ref, claim } of owners.values()) {
      budget.countLists(1)
      const owner = await find(ref).catch(unlessForbidden)
      if (owner) note(owner, claim)
    }
    return new Map([...owners.values()].map(({ ref, claim }) => [nameOf(ref), claim]))
  }

  async function claimOwnedBy(ref: ObjectRef): Promise<ObjectRef | undefined> {
    const { namespace } = ref
    return (await getOrInsert(ancestorsByNamespace, namespace, () => ancestorsOfClaims(namespace))).get(nameOf(ref))
  }

  /** What the deletion of an App or an install would destroy. `seen` ends a circle of Apps. */
  async function deployedData(deployer: KubeObject, seen: Set<string>): Promise<string | undefined> {
    const { namespace, name, uid } = deployer.metadata
    if (seen.has(uid) || fieldAt(deployer, 'spec.noopDelete')) return undefined
    seen.add(uid)
    const app = (await find({ ...App, namespace, name }).catch((error: unknown) => {
      if (!hasCode(error, 403) || !target.account) throw error
      return readDeployer(App, { namespace, name })
    })) as App | undefined
    if (!app) return undefined
    const { inventory, deploy } = app.status ?? {}
    // kapp-controller notes only the kinds.
    const kinds = inventory ? [] : (deploy?.kapp?.associatedResources?.groupKinds ?? [])
    const refs = [
      ...decodeInventory(inventory),
      ...kinds.map(({ group, kind = '' }) => ({ apiVersion: group ? `${group}/v1` : 'v1', kind, name: '*' })),
    ]
    const { label } = ownerFor(app.metadata)
    const hasPassedOn = async (ref: ObjectRef): Promise<boolean> => {
      const object = inventory && !kubeconfigRef(app.spec) ? await find(ref).catch(unlessForbidden) : undefined
      return (object?.metadata.labels?.[OWNER_LABEL] ?? label) !== label
    }
    for (const ref of refs.filter(isData)) {
      if (!(await hasPassedOn(ref))) return 'the claims or volumes that it has deployed would be deleted with it'
    }
    const takesChildren = app.spec.deploy?.[0]?.kapp?.delete?.rawOptions?.some((raw) =>
      raw.startsWith('--apply-ignored'),
    )
    for (const ref of refs.filter((each) => groupKind(each) === SETS || isDeployer(each))) {
      const doubt = `the claims of a ${ref.kind} that it has deployed may be deleted with it`
      if (!inventory || kubeconfigRef(app.spec)) return doubt
      const child = await find(ref)
      if (!child || (await hasPassedOn(ref))) continue
      if (groupKind(ref) === SETS ? losesClaims(child, takesChildren) : await deployedData(child, seen)) return doubt
    }
    for (const ref of inventory && !kubeconfigRef(app.spec) ? refs : []) {
      if ((await claimOwnedBy(ref)) && !(await hasPassedOn(ref)))
        return 'the claims of an object that it has deployed would be deleted with it'
    }
    return undefined
  }

  return async (object) => {
    if (consents(object) || ['Namespace', CRD].includes(groupKind(object))) return true
    if (isData(refOf(object))) return 'its data would be deleted with it'
    if (groupKind(object) === SETS && isAloneOrConsents(object) !== true) return 'its claims would be deleted with it'
    const deployed = isDeployer(refOf(object))
      ? await deployedData(object, new Set()).catch((error: unknown) => {
          if (!hasCode(error, 403)) throw error
          return 'what it has deployed would be deleted with it, and the account cannot tell whether that holds data'
        })
      : undefined
    if (deployed) return deployed
    const claim = await claimOwnedBy(refOf(object))
    return !claim || `${refText(claim)} would be deleted with it`
  }
}

/** Whether a StatefulSet's claims go when its App is deleted. */
function losesClaims(set: KubeObject, takesChildren = false): boolean {
  const templates = (fieldAt(set, 'spec.volumeClaimTemplates') ?? []) as Partial<KubeObject>[]
  return templates.some(
    ({ metadata }) =>
      takesChildren || isAloneOrConsents(set) !== true || OWNED_FOR_DELETION in (metadata?.annotations ?? {}),
  )
}
