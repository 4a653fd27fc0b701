import { hasCode } from '../../core/errors.js'
import { anyLongIntegers } from '../../core/exact-numbers.js'
import { isRecord, jsonEqual } from '../../core/json.js'
import type { Condition, Kind, KubeObject } from '../../core/object.js'
import { jsonPointer } from '../../core/pointer.js'
import type { Execution } from '../runs/execution.js'
import { Interrupted } from '../runs/next-run.js'
import { type ConditionInput, mergeConditions } from './conditions.js'
import { Writer } from './writer.js'

type Fields = Readonly<Record<string, unknown>>
type WithStatus = KubeObject & { readonly status?: Fields }

const MAX_CONFLICTS = 10
const STATUS = 'status'

/** The JSON patch that replaces each given field of the status, or removes it for `null`. Empty if nothing differs. */
export function statusPatch({ status }: WithStatus, fields: Fields): object[] {
  const changed = Object.entries(fields).filter(
    ([name, value]) =>
      value !== undefined &&
      (!jsonEqual(value ?? undefined, status?.[name]) ||
        (value !== null && anyLongIntegers() && /\d{16}/.test(JSON.stringify(value)))),
  )
  if (changed.length === 0) return []
  const path = '/status'
  const begin = isRecord(status)
    ? []
    : [
        { op: 'test', path, value: null },
        { op: 'add', path, value: {} },
      ]
  return [
    ...begin,
    ...changed.map(([name, value]) => ({
      op: value === null ? 'remove' : 'add',
      path: jsonPointer(STATUS, name),
      value: value ?? undefined,
    })),
  ]
}

/** Writes the status of the object being reconciled. It never reaches a new object that has taken the same name. */
export class StatusWriter {
  private readonly writer: Writer

  constructor(
    private readonly execution: Execution,
    private readonly kind: Kind<KubeObject>,
    private readonly object: KubeObject,
  ) {
    this.writer = new Writer(execution, execution.cluster, undefined)
  }

  /** A custom resource's status ignores `uid`, so only a version can name the object. */
  apply(status: object, latest: KubeObject | undefined): Promise<void> {
    return this.retrying(latest ?? this.object, async ({ metadata: { namespace, name, resourceVersion } }) => {
      const draft = { metadata: { namespace, name, resourceVersion }, status }
      await this.writer.apply(this.kind, draft, { subresource: STATUS, signal: this.execution.lifetime.signal })
    })
  }

  patch(fields: Fields): Promise<void> {
    return this.patchWith((latest) => statusPatch(latest, fields))
  }

  /** Others' conditions stay, even one that is added at the same moment. */
  setConditions(wanted: readonly ConditionInput[]): Promise<void> {
    return this.patchWith((latest) => {
      const present = latest.status?.conditions as readonly Condition[] | undefined
      const conditions = mergeConditions(present ?? [], wanted, this.object, this.execution.cluster.clock.now())
      const operations = statusPatch(latest, { conditions })
      const guard = isRecord(latest.status) ? [{ op: 'test', path: '/status/conditions', value: present ?? null }] : []
      return operations.length ? [...guard, ...operations] : []
    })
  }

  private async patchWith(operationsFor: (latest: WithStatus) => object[]): Promise<void> {
    const { kind, writer } = this
    const { namespace, name, uid } = this.object.metadata
    const key = { namespace, name }
    const options = { subresource: STATUS, signal: this.execution.lifetime.signal }
    const stored = await writer.stored(kind, key, options)
    const isWatched = stored.type === 'present' && stored.source === 'watch'
    await this.retrying(
      isWatched ? stored.object : await writer.read(kind, key, uid, options.signal),
      async (latest) => {
        const operations = operationsFor(latest)
        if (operations.length)
          await writer.patch(kind, key, [{ op: 'test', path: '/metadata/uid', value: uid }, ...operations], options)
      },
    )
  }

  private async retrying(first: KubeObject | undefined, write: (latest: KubeObject) => Promise<void>): Promise<void> {
    const { namespace, name, uid } = this.object.metadata
    let latest = first
    for (let conflicts = 0; latest?.metadata.uid === uid; conflicts++) {
      try {
        return await write(latest)
      } catch (error) {
        if (!hasCode(error, 404, 409, 422) || conflicts >= MAX_CONFLICTS) throw error
        const tried = latest.metadata.resourceVersion
        latest = await this.writer.read(this.kind, { namespace, name }, uid, this.execution.lifetime.signal)
        // If the object is as it was, the subresource is missing or the status is invalid.
        if (error.code !== 409 && latest?.metadata.resourceVersion === tried) throw error
      }
    }
    throw new Interrupted('the object has been deleted')
  }
}
