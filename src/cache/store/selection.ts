import type { Query } from '../../client/index.js'
import type { KubeObject } from '../../core/object.js'
import {
  type FieldRequirement,
  type LabelRequirement,
  parseFields,
  parseLabels,
  satisfiesFields,
  satisfiesLabels,
  selectorText,
} from '../../core/selectors.js'

/** Parsed label and field selectors. */
export interface Selection {
  readonly labels: readonly LabelRequirement[]
  readonly fields: readonly FieldRequirement[]
}

export const EVERYTHING: Selection = { labels: [], fields: [] }

export function selectionOf({ labels, fields }: Pick<Query, 'labels' | 'fields'>): Selection {
  return labels || fields ? { labels: parseLabels(labels), fields: parseFields(fields) } : EVERYTHING
}

function selectsAll({ labels, fields }: Selection): boolean {
  return labels.length === 0 && fields.length === 0
}

export function both(first: Selection, second: Selection): Selection {
  if (selectsAll(first)) return second
  return { labels: [...first.labels, ...second.labels], fields: [...first.fields, ...second.fields] }
}

export function selects({ labels, fields }: Selection, object: KubeObject): boolean {
  return satisfiesLabels(labels, object.metadata.labels) && satisfiesFields(fields, object)
}

/** Whether everything that `narrow` selects is certain to be selected by `wide`. */
export function includes(wide: Selection, narrow: Selection): boolean {
  return (['labels', 'fields'] as const).every((part) =>
    wide[part].every(({ text }) => narrow[part].some((requirement) => requirement.text === text)),
  )
}

export function selectionText({ labels, fields }: Selection): string {
  return `${selectorText(labels)}\n${selectorText(fields)}`
}
