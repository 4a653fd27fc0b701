// What an App's Helm steps get from the cluster, all of it read as the App's own identity.
import { getOrInsert, hasCode, type KubeObject, UnknownKindError, valueAt } from '../../../index.js'
import { groupKind, type ObjectRef } from '../deploy/objects.js'
import { isMember, type Owner } from '../deploy/ownership.js'
import type { Target } from '../deploy/target.js'
import { PackageError } from '../errors.js'
import type { ClusterObjects, ServedKind } from '../facts.js'
import { type FindBefore, isNamedLike, type Release } from '../render/helm/index.js'
import { renderAll, type Rendering } from '../render/render.js'
import type { RenderInput } from '../render/values.js'
import type { StepContext } from '../settings.js'
import { runStep } from '../step.js'
import { allowsLookups } from '../sync/inputs.js'
import type { AppView, AppTarget } from './run.js'
import { isStoredRender } from './stored-render.js'
import { homeOf } from './takeover.js'

const API_VERSION = /^(?:[a-z\d][a-z\d.-]*\/)?[a-z\d]+$/i

export function objectsOf(
  run: AppView,
  { actor, discovery, signal }: AppTarget,
  owner: Owner,
): ClusterObjects | undefined {
  if (!allowsLookups(run.app.metadata)) return undefined
  return {
    isOwn: (object) => isMember(object, owner, run.service.clock.now()),

    async kindsIn(apiVersion) {
      if (!API_VERSION.test(apiVersion)) throw new PackageError('this is not an API version')
      // It fails while the server is starting, when a miss would prove nothing.
      await discovery.resources({ signal })
      const path = `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}`
      const reply = await discovery.request({ path, signal }).catch(async (error: unknown) => {
        const inventory = await run.inventory.read()
        if (!hasCode(error, 404) || inventory.some((ref) => ref.apiVersion === apiVersion)) throw error
        return { resources: [] }
      })
      const { resources } = reply as { resources: ServedKind[] | null }
      return (resources ?? []).flatMap(({ name, kind, namespaced }) =>
        name.includes('/') ? [] : { name, kind, namespaced },
      )
    },

    async find({ apiVersion, kind, namespace, name }, visit) {
      // A chart that saw its own stored output would change it with every render.
      const typed = (object: KubeObject): void => {
        if (kind !== 'ConfigMap' || !isStoredRender(object)) visit({ ...object, apiVersion, kind })
      }
      if (name === undefined) return actor.scan({ apiVersion, kind }, { namespace, signal }, typed)
      const object = await actor.get({ apiVersion, kind }, { namespace, name }, { live: true, signal })
      if (object) typed(object)
    },
  }
}

/** Runs an App's template steps. Helm's output is stored before any of it is deployed. */
export async function renderApp(
  run: AppView,
  target: Target,
  owner: Owner,
  input: RenderInput,
  context: StepContext,
): Promise<Rendering> {
  const { app, memory } = run
  const steps = app.spec.template ?? []
  if (!steps.some(({ helmTemplate }) => helmTemplate)) return renderAll(steps, input, context)
  const stored = <T>(work: (step: StepContext) => Promise<T>): Promise<T> =>
    runStep("Helm's stored output", context, work)
  const store = await stored(run.openStore)
  const unstored = store.releases ? undefined : memory.render?.unstored
  const inventory = store.releases || unstored ? [] : await run.inventory.read()
  const findDeployed = inventory.length > 0 ? findInCluster(run, target, owner, inventory) : undefined
  const next: Release[] = []
  const history = { releases: store.releases ?? unstored ?? [], findDeployed, next }
  const { manifests, notes } = await renderAll(steps, { ...input, history }, context)
  const note = await stored((step) => store.save(next, step.signal))
  return { manifests, notes: note ? [...notes, note] : notes, unstored: note ? next : undefined }
}

function findInCluster(
  { app, service }: AppView,
  target: Target,
  owner: Owner,
  refs: readonly ObjectRef[],
): FindBefore {
  const byKind = new Map<string, ObjectRef[]>()
  for (const ref of refs) getOrInsert(byKind, groupKind(ref), (): ObjectRef[] => []).push(ref)
  return async (fresh, again) => {
    const { apiVersion, kind } = fresh
    if (typeof apiVersion !== 'string' || typeof kind !== 'string') return undefined
    const [name, otherName] = [fresh, again].map((value) => valueAt(value, ['metadata', 'name']))
    const namespace = valueAt(fresh, ['metadata', 'namespace']) || app.spec.defaultNamespace || homeOf(app).namespace
    const named =
      byKind.get(groupKind({ apiVersion, kind }))?.filter((ref) => isNamedLike(ref.name, name, otherName)) ?? []
    // A later step, or an option of the deploy, may have moved it.
    const ref = named.find((each) => each.namespace === namespace) ?? (named.length === 1 ? named[0] : undefined)
    try {
      const object = ref && (await target.read({ ...ref, apiVersion }))
      return object && isMember(object, owner, service.clock.now()) ? object : undefined
    } catch (error) {
      if (error instanceof UnknownKindError) return undefined
      throw error
    }
  }
}
