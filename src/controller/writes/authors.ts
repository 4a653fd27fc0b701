import type { Author } from '../cluster/scope.js'

/** Marks what a handle from `manager.as` applies, so that no controller prunes it. */
export const HANDLE = 'manager.as'

/** The controllers and tasks of one manager, by field manager. */
export class Authors {
  private readonly counts = new Map<string, number>()
  private readonly names = new Set([HANDLE])

  constructor(private readonly fieldManagers: Set<string>) {}

  add(name: string, fieldManager: string, takeOver: readonly string[] = []): Author {
    const { counts, names } = this
    names.add(name)
    counts.set(fieldManager, (counts.get(fieldManager) ?? 0) + 1)
    this.fieldManagers.add(fieldManager)
    return {
      name,
      fieldManager,
      takeOver,
      hasSibling: (other) => names.has(other),
      get sharesFieldManager() {
        return (counts.get(fieldManager) ?? 0) > 1
      },
    }
  }
}
