import type { Author } from '../cluster/scope.js'

/** The controllers and tasks of one manager, by field manager. */
export class Authors {
  private readonly counts = new Map<string, number>()

  constructor(private readonly fieldManagers: Set<string>) {}

  add(name: string, fieldManager: string): Author {
    const { counts } = this
    counts.set(fieldManager, (counts.get(fieldManager) ?? 0) + 1)
    this.fieldManagers.add(fieldManager)
    return {
      name,
      fieldManager,
      get sharesFieldManager() {
        return (counts.get(fieldManager) ?? 0) > 1
      },
    }
  }
}
