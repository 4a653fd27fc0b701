import { refText } from '../deploy/objects.js'
import type { Removal } from '../deploy/removal.js'
import { App } from '../kinds.js'
import { clipped } from '../status.js'
import type { AppRun } from './run.js'

const EVENT_CHARACTERS = 1000

/** What pruning and deleting have in common: who reads a child App, and who is told of what. */
export function removalBasics({ ctx }: AppRun): Pick<Removal, 'readApp' | 'onChange'> {
  return {
    readApp: (key) => ctx.get(App, key, { live: true }),
    onChange(change, ref, doubt) {
      if (!doubt) return ctx.log.debug({ change, target: refText(ref) }, 'changed an object')
      ctx.log.info({ target: refText(ref) }, 'kept an object; an Event says why')
      const message = clipped(`${refText(ref)} is kept, because ${doubt}`, EVENT_CHARACTERS)
      ctx.event({ type: 'Warning', reason: 'Kept', message })
    },
  }
}
