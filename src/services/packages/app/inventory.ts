import { isDeepStrictEqual } from 'node:util'
import { type ReconcileContext, retryOnConflict } from '../../../index.js'
import { decodeInventory, encodeInventory, type Inventory } from '../deploy/inventory.js'
import { idOf, type ObjectRef } from '../deploy/objects.js'
import { PackageError } from '../errors.js'
import { App } from '../kinds.js'
import { blameCrd } from '../status.js'
import { APP_FINALIZER } from './run.js'

/**
 * The inventory lives in the App's own status. There it lasts exactly as long as the App's finalizer does, even in a
 * namespace that is being deleted, and takes no right that tenants usually have. Make one for each reconcile.
 */
export function openInventory(app: App, controller: ReconcileContext<App>): Inventory {
  const { namespace, name, uid } = app.metadata
  let isHeld = app.metadata.finalizers?.includes(APP_FINALIZER)
  let known: readonly ObjectRef[] | undefined

  // Never from the cache: an older inventory written back would forget objects.
  async function load(): Promise<{ refs: ObjectRef[]; resourceVersion: string }> {
    const current = await controller.get(App, { namespace, name }, { live: true })
    if (current?.metadata.uid !== uid) throw new PackageError('the App has been deleted')
    return { refs: decodeInventory(current.status?.inventory), resourceVersion: current.metadata.resourceVersion }
  }

  const read = async (): Promise<readonly ObjectRef[]> => (known ??= (await load()).refs)

  async function change(edit: (refs: readonly ObjectRef[]) => readonly ObjectRef[]): Promise<void> {
    const before = await read()
    if (isDeepStrictEqual(encodeInventory(edit(before)), encodeInventory(before))) return
    if (!isHeld) await controller.addFinalizer(APP_FINALIZER)
    isHeld = true
    known = await retryOnConflict(async () => {
      const { refs, resourceVersion } = await load()
      const inventory = encodeInventory(edit(refs))
      const patch = { metadata: { resourceVersion }, status: { inventory } }
      await controller.patch(App, { namespace, name }, patch, { subresource: 'status' }).catch(blameCrd)
      return decodeInventory(inventory)
    })
  }

  return {
    read,
    add: (refs) => change((recorded) => [...recorded, ...refs]),
    async drop(refs) {
      const ids = new Set(refs.map(idOf))
      if (ids.size > 0) await change((recorded) => recorded.filter((ref) => !ids.has(idOf(ref))))
    },
  }
}
