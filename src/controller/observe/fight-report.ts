import type { Logger } from '../../core/logger.js'
import { managersOf } from '../../core/managed-fields.js'
import { type KubeObject, keyText } from '../../core/object.js'
import { jsonPointer } from '../../core/pointer.js'
import type { Cluster } from '../clusters/cluster.js'
import type { Fight } from '../writes/fights.js'

const FIELDS_SHOWN = 5
const LOOK_UP_MS = 10_000

/** Called while the repair is held back, because only then does the other side own the fields. */
export async function reportFight(
  { write, fields }: Fight,
  cluster: Cluster,
  log: Logger,
  subject: KubeObject | undefined,
): Promise<void> {
  const object = await write.cache
    .catchUp({ ...write, uid: undefined }, AbortSignal.timeout(LOOK_UP_MS))
    .catch(() => undefined)
  const managers = object ? managersOf(object, fields) : []
  const pointers = fields
    .slice(0, FIELDS_SHOWN)
    .map((steps) => jsonPointer(...steps))
    .filter(Boolean)
  const target = `${write.kind.kind} ${keyText(write.key)}`
  const who = managers.length
    ? `the field manager ${managers.map((name) => JSON.stringify(name)).join(' or ')}`
    : 'something'
  const what = pointers.length
    ? `overwriting ${pointers.join(', ')} of`
    : write.version === undefined
      ? 'creating'
      : 'deleting'
  const message = `${who} keeps ${what} ${target}, so its repairs are slowed down`
  log.warn({ warning: 'fight', object: target, fields: pointers, managers }, message)
  const involved = subject ?? (write.server ? undefined : object)
  if (involved) cluster.events.record({ type: 'Warning', reason: 'WriteConflict', message }, involved)
}
