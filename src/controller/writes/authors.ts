import { ConfigError } from '../../core/errors.js'
import { ensure } from '../../core/maps.js'
import type { Cluster } from '../clusters/cluster.js'
import type { Author } from '../runs/execution.js'

/** Marks what a handle from `manager.as` applies, so that no controller prunes it. */
export const HANDLE = 'manager.as'

/** The controllers and tasks of one manager, by field manager. */
export class Authors {
  /** These outlast a controller that stops, so that no other takes its children for its own. */
  private readonly byFieldManager = new Map<string, Set<string>>()
  private readonly names = new Set([HANDLE])
  private readonly taken = new Set([HANDLE])

  constructor(private readonly cluster: Pick<Cluster, 'name' | 'fieldManagers'>) {}

  add(name: string, fieldManager = this.cluster.name, takeOver: readonly string[] = []): Author {
    const { names, taken } = this
    if (taken.has(name)) throw new ConfigError(`two controllers or tasks are named "${name}": give one another name`)
    taken.add(name)
    names.add(name)
    const sharers = ensure(this.byFieldManager, fieldManager, () => new Set<string>()).add(name)
    this.cluster.fieldManagers.add(fieldManager)
    return {
      name,
      fieldManager,
      takeOver,
      hasSibling: (other) => names.has(other),
      get sharesFieldManager() {
        return sharers.size > 1
      },
    }
  }

  release(name: string): void {
    this.taken.delete(name)
  }
}
