import type { KubeObject } from '../../index.js'
import type { Status } from './kinds.js'

const SUMMARY_CHARACTERS = 80
const MESSAGE_CHARACTERS = 2000

/** Half a character would be stored as another, and the status would never match. */
const clipped = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, most).replace(/\p{Cs}$/u, '')}...` : text

/** Carvel's status has one condition, which is always true. `message` says what in the object has no effect. */
export function succeeded({ metadata }: KubeObject, message?: string): Status {
  return {
    observedGeneration: metadata.generation,
    friendlyDescription: 'Reconcile succeeded',
    conditions: [{ type: 'ReconcileSucceeded', status: 'True', ...(message && { message }) }],
  }
}

export function failed({ metadata }: KubeObject, message: string): Status {
  const line = clipped(message, MESSAGE_CHARACTERS).replaceAll(/\s+/g, ' ')
  return {
    observedGeneration: metadata.generation,
    friendlyDescription: clipped(`Reconcile failed: ${line}`, SUMMARY_CHARACTERS),
    conditions: [{ type: 'ReconcileFailed', status: 'True', message: line }],
  }
}
