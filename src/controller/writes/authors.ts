import { ConfigError } from '../../core/errors.js'
import type { Cluster } from '../clusters/cluster.js'
import type { Author } from '../runs/execution.js'

/** Marks what a handle from `manager.as` applies, so that no controller prunes it. */
export const HANDLE = 'manager.as'

/** The controllers and tasks of one manager, by field manager. */
export class Authors {
  private readonly counts = new Map<string, number>()
  private readonly names = new Set([HANDLE])

  constructor(private readonly cluster: Pick<Cluster, 'name' | 'fieldManagers'>) {}

  add(name: string, fieldManager = this.cluster.name, takeOver: readonly string[] = []): Author {
    const { counts, names } = this
    if (names.has(name)) throw new ConfigError(`two controllers or tasks are named "${name}": give one another name`)
    names.add(name)
    counts.set(fieldManager, (counts.get(fieldManager) ?? 0) + 1)
    this.cluster.fieldManagers.add(fieldManager)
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
