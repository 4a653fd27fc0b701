// Generated from Kubernetes 1.34 by `npm run generate:kinds`. Do not edit.
import type { Kind, ObjectMeta } from '../core/object.js'
import type * as coreV1 from './core-v1.js'

export interface Event {
  readonly apiVersion: string
  readonly kind: string
  readonly metadata: ObjectMeta
  readonly action?: string
  readonly deprecatedCount?: number
  readonly deprecatedFirstTimestamp?: string
  readonly deprecatedLastTimestamp?: string
  readonly deprecatedSource?: coreV1.EventSource
  readonly eventTime: string
  readonly note?: string
  readonly reason?: string
  readonly regarding?: coreV1.ObjectReference
  readonly related?: coreV1.ObjectReference
  readonly reportingController?: string
  readonly reportingInstance?: string
  readonly series?: EventSeries
  readonly type?: string
}
export const Event: Kind<Event> = Object.freeze({ apiVersion: 'events.k8s.io/v1', kind: 'Event' })

export interface EventSeries {
  readonly count: number
  readonly lastObservedTime: string
}
