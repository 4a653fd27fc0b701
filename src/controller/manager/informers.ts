import { type DeclaredInformer, type PublicCache, isInformer } from '../../cache/index.js'
import type { Kind, KubeObject } from '../../core/object.js'
import type { Sharding } from '../controllers/host.js'
import type { KindController } from '../controllers/kind-controller.js'
import type { ControllerGroup } from './controller-group.js'
import type { Shards } from './shards.js'

/** The informers that controllers get their objects from. Controllers of one kind share theirs. */
export class ControllerInformers {
  constructor(
    private readonly cache: PublicCache,
    private readonly shards: Shards,
    private readonly group: ControllerGroup,
  ) {}

  borrow(kind: Kind<KubeObject>, sharding: Sharding): DeclaredInformer {
    return this.shards.informerFor(kind, sharding) ?? this.cache.lend(kind)
  }

  /** Stops it, unless it is the program's own or another controller has it. */
  giveBack(informer: DeclaredInformer, kind: Kind<KubeObject>): void {
    if (isInformer(kind) || this.usersOf(informer).length > 0 || this.cache.isDeclared(informer)) return
    this.shards.forget(informer)
    informer.stop()
  }

  /** Whether only optional controllers need it. */
  isOptional(informer: DeclaredInformer): boolean {
    const users = this.usersOf(informer)
    return users.length > 0 && users.every(({ isOptional }) => isOptional)
  }

  private usersOf(informer: DeclaredInformer): KindController[] {
    return this.group.controllers.filter((controller) => controller.uses(informer))
  }
}
