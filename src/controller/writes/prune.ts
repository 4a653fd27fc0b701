import type { Child } from '../../cache/index.js'
import { objectId } from '../../core/object.js'
import type { Author } from '../cluster/scope.js'

/** The children that this author once applied, and that the present run has not asked for. */
export function prunable(children: readonly Child[], wanted: ReadonlySet<string>, author: Author): Child[] {
  return children.filter(
    (child) =>
      !child.deleting &&
      !wanted.has(objectId(child, child.metadata)) &&
      // A child that a second manager applies too is not ours alone to delete.
      child.appliers?.length === 1 &&
      child.appliers[0] === author.fieldManager &&
      (child.appliedBy === undefined ? !author.sharesFieldManager : child.appliedBy === author.name),
  )
}
