import type { DeclaredInformer } from '../../cache/index.js'
import { InterruptedError, hasCode } from '../../core/errors.js'
import { isRecord, jsonEqual } from '../../core/json.js'
import type { Condition, KubeObject } from '../../core/object.js'
import { jsonPointer } from '../../core/pointer.js'
import { timestamp } from '../../core/text.js'
import type { Execution } from '../runs/execution.js'
import type { Write, WriteLog } from '../runs/write-log.js'
import {
  type ConditionInput,
  type WantedConditions,
  completeCondition,
  conditionsOf,
  markOf,
  mergeConditions,
  withTransitionTimes,
} from './conditions.js'
import { wasSent } from './echoes.js'
import { Writer } from './writer.js'

type Fields = Readonly<Record<string, unknown>>
type WithStatus = KubeObject & { readonly status?: Fields }

type Send = (latest: WithStatus, writer: Writer) => Promise<KubeObject>

const MAX_CONFLICTS = 10
const STATUS = 'status'

function changedFields({ status }: WithStatus, fields: Fields): string[] {
  return Object.keys(fields).filter(
    (name) => fields[name] !== undefined && !jsonEqual(fields[name] ?? undefined, status?.[name]),
  )
}

/**
 * The JSON patch that replaces each given field of the status, or removes it for `null`. Empty if nothing differs. It
 * names the version, because the server's `test` compares texts as they are spelt, and it spells `<` differently.
 */
function statusPatch(latest: WithStatus, fields: Fields): object[] {
  const { uid, resourceVersion } = latest.metadata
  const operations = changedFields(latest, fields).map((name) => ({
    op: fields[name] === null ? 'remove' : 'add',
    path: jsonPointer(STATUS, name),
    value: fields[name] ?? undefined,
  }))
  if (operations.length === 0) return []
  return [
    { op: 'test', path: '/metadata/uid', value: uid },
    { op: 'add', path: '/metadata/resourceVersion', value: resourceVersion },
    ...(isRecord(latest.status) ? [] : [{ op: 'add', path: '/status', value: {} }]),
    ...operations,
  ]
}

/**
 * One run's writes of its object's status. They never reach a new object that has taken the same name, and never replace
 * a field that has changed since the run read it.
 */
export class RunStatus {
  /** The conditions to write when the run ends. */
  readonly pending = new Map<string, ConditionInput | undefined>()
  /** The types of all conditions that the run has set, by any means. */
  readonly types = new Set<string>()
  /** The marks of the conditions that `complete` has given. */
  private completed: Set<string> | undefined
  /** For each field that has been written here: the object as it then was, and the length of the write log. */
  private written: Map<string, { readonly result: WithStatus; readonly writes: number }> | undefined
  private last: Promise<unknown> | undefined

  constructor(
    private readonly informer: DeclaredInformer,
    private readonly object: WithStatus,
  ) {}

  atTheEnd(type: string, condition: ConditionInput | undefined): void {
    this.pending.set(type, condition)
    this.types.add(type)
  }

  complete(input: ConditionInput, present: readonly Condition[] | undefined, now: number): Condition {
    const condition = completeCondition(input, present ?? conditionsOf(this.object.status), this.object, now)
    if (!present) (this.completed ??= new Set()).add(markOf(condition))
    return condition
  }

  /** A custom resource's status ignores `uid`, so only a version can name the object. */
  apply(execution: Execution, given: Fields): Promise<void> {
    return this.write(execution, Object.keys(given), (latest, writer) => {
      const { namespace, name, resourceVersion } = latest.metadata
      const draft = { metadata: { namespace, name, resourceVersion }, status: this.checked(execution, latest, given) }
      return writer.apply(this.informer, draft, { subresource: STATUS, signal: execution.lifetime.signal })
    })
  }

  patch(execution: Execution, given: Fields): Promise<void> {
    const names = Object.keys(given).filter((name) => given[name] !== undefined)
    return this.patchWith(execution, names, (latest) => this.checked(execution, latest, given))
  }

  /** Others' conditions stay, even one that is added at the same moment. */
  setConditions(execution: Execution, wanted: WantedConditions): Promise<void> {
    return this.patchWith(execution, ['conditions'], ({ status }) => {
      const conditions = mergeConditions(conditionsOf(status), wanted, this.object, execution.cluster.clock.now())
      return conditions.length || status?.conditions ? { conditions } : {}
    })
  }

  /** The fields as they are to be written. Ends the run if somebody else's change of one would be lost. */
  private checked({ cluster, lifetime, writeLog }: Execution, latest: WithStatus, given: Fields): Fields {
    for (const { type } of conditionsOf(given)) this.types.add(type)
    const fields = this.completed
      ? (withTransitionTimes(given, latest.status, this.completed, timestamp(cluster.clock.now())) as Fields)
      : given
    const changed = changedFields(latest, fields).find((name) => this.hasChanged(name, latest, writeLog))
    if (changed === undefined) return fields
    const reason = new InterruptedError(`status.${changed} has changed since the run read it`)
    // Aborted, so that the key runs again even if the program catches this.
    lifetime.abort(reason)
    throw reason
  }

  private hasChanged(name: string, latest: WithStatus, { writes }: WriteLog): boolean {
    const { result: known = this.object, writes: since = 0 } = this.written?.get(name) ?? {}
    if (jsonEqual(known.status?.[name], latest.status?.[name])) return false
    // The program may also write its status with the plain verbs.
    const isOwn = ({ uid, sent }: Write): boolean => uid === latest.metadata.uid && wasSent(sent, [STATUS, name])
    if (writes.slice(since).some((write) => write.subresource === STATUS && isOwn(write))) return false
    // The run saw only what its informer keeps.
    const seen: WithStatus = known === this.object ? this.informer.transformed(latest) : latest
    return !jsonEqual(known.status?.[name], seen.status?.[name])
  }

  private patchWith(execution: Execution, names: string[], fieldsFor: (latest: WithStatus) => Fields): Promise<void> {
    return this.write(execution, names, async (latest, writer) => {
      const operations = statusPatch(latest, fieldsFor(latest))
      const options = { subresource: STATUS, signal: execution.lifetime.signal }
      return operations.length ? writer.patch(this.informer, latest.metadata, operations, options) : latest
    })
  }

  /** One at a time, or a write would take the one before it for somebody else's. */
  private write(execution: Execution, names: string[], send: Send): Promise<void> {
    const write = async (): Promise<void> => {
      const result = await this.sendToLatest(execution, send)
      const writes = execution.writeLog.writes.length
      for (const name of names) (this.written ??= new Map()).set(name, { result, writes })
    }
    return (this.last = this.last ? this.last.then(write, write) : write()) as Promise<void>
  }

  private async sendToLatest(execution: Execution, send: Send): Promise<KubeObject> {
    const { informer } = this
    const { signal } = execution.lifetime
    const writer = new Writer(execution, execution.cluster, undefined)
    const { namespace, name, uid } = this.object.metadata
    const key = { namespace, name }
    const stored = await writer.stored(informer, key, { subresource: STATUS, signal })
    const isWatched = stored.type === 'present' && stored.source === 'watch'
    let latest = isWatched ? stored.object : await writer.read(informer, key, uid, signal)
    for (let conflicts = 0; latest?.metadata.uid === uid; conflicts++) {
      try {
        return await send(latest, writer)
      } catch (error) {
        if (!hasCode(error, 404, 409, 422) || conflicts >= MAX_CONFLICTS) throw error
        const tried = latest.metadata.resourceVersion
        latest = await writer.read(informer, key, uid, signal)
        // If the object is as it was, the subresource is missing or the status is invalid.
        if (error.code !== 409 && latest?.metadata.resourceVersion === tried) throw error
      }
    }
    throw new InterruptedError('the object has been deleted')
  }
}
