import { z } from 'zod'
import { PackageError } from '../errors.js'
import { LIMITS, sizeText } from '../limits.js'
import { groupKind, idOf, type ObjectRef, usualPluralOf } from './objects.js'

const VERSION = 1

const storedInventory = z.object({
  version: z.literal(VERSION),
  objects: z.array(
    z.object({
      apiVersion: z.string(),
      kind: z.string(),
      plural: z.string().optional(),
      namespace: z.string().optional(),
      names: z.array(z.string()),
    }),
  ),
})

/** Everything that an App may have created, as kept in `status.inventory`. */
export type StoredInventory = z.infer<typeof storedInventory>

/** Never reads what it does not understand as empty, which would lose track of objects. */
export function decodeInventory(stored: Readonly<Record<string, unknown>> | undefined): ObjectRef[] {
  if (stored === undefined) return []
  if (typeof stored.version === 'number' && stored.version > VERSION) {
    throw new PackageError(`status.inventory has version ${stored.version}; upgrade kube-deputy to read it`)
  }
  const parsed = storedInventory.safeParse(stored)
  if (!parsed.success) {
    throw new PackageError(
      `status.inventory is damaged at "${parsed.error.issues[0]?.path.join('.')}"; repair or remove it`,
    )
  }
  return parsed.data.objects.flatMap(({ names, ...group }) => names.map((name) => ({ ...group, name })))
}

/** Of two entries for one object, the later one's API version is kept. */
export function encodeInventory(refs: readonly ObjectRef[]): StoredInventory {
  const byId = new Map(refs.map((ref) => [idOf(ref), ref]))
  const plurals = new Map(refs.flatMap((ref) => (ref.plural ? [[groupKind(ref), ref.plural] as const] : [])))
  const groups = new Map<string, StoredInventory['objects'][number]>()
  for (const [, { apiVersion, kind, namespace, name }] of [...byId].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const key = `${apiVersion} ${kind} ${namespace ?? ''}`
    const plural = plurals.get(groupKind({ apiVersion, kind })) ?? usualPluralOf(kind)
    const unusual = plural !== usualPluralOf(kind) && { plural }
    const group = groups.get(key) ?? { apiVersion, kind, ...unusual, ...(namespace && { namespace }), names: [] }
    groups.set(key, group)
    group.names.push(name)
  }
  const stored: StoredInventory = { version: VERSION, objects: [...groups.values()] }
  if (Buffer.byteLength(JSON.stringify(stored)) > LIMITS.inventoryBytes) {
    throw new PackageError(`the inventory would pass the limit of ${sizeText(LIMITS.inventoryBytes)}; split the App`)
  }
  return stored
}

/** The stored inventory of one App. */
export interface Inventory {
  read(): Promise<readonly ObjectRef[]>
  /** Resolves once these are stored. */
  add(refs: readonly ObjectRef[]): Promise<void>
  drop(refs: readonly ObjectRef[]): Promise<void>
}

/** For a preview, which stores nothing. */
export function inventoryInMemory(initial: readonly ObjectRef[]): Inventory {
  const byId = new Map(initial.map((ref) => [idOf(ref), ref]))
  return {
    read: async () => [...byId.values()],
    add: async (refs) => refs.forEach((ref) => byId.set(idOf(ref), ref)),
    drop: async (refs) => refs.forEach((ref) => byId.delete(idOf(ref))),
  }
}
