// `kctrl app kick` adds `paused` to an App, and then removes it with a patch that fails if it has gone already.
import type { Clock, RunContext } from '../../../index.js'
import type { App, PackageInstall } from '../kinds.js'

const GRACE_MS = 10_000

/** For how much longer a pause that somebody put on the App itself is left there. An edit of the install ends it. */
export function pauseGraceMs(install: PackageInstall, app: App | undefined, ctx: RunContext, clock: Clock): number {
  const seen = ctx.state((): { generation?: number | undefined; at?: number } => ({}))
  const isEdited = install.status?.observedGeneration !== install.metadata.generation
  if (!app?.spec.paused || install.spec.paused) return 0
  if (seen.generation !== app.metadata.generation)
    Object.assign(seen, { generation: app.metadata.generation, at: clock.monotonic() })
  if (isEdited) seen.at = -Infinity
  return Math.max((seen.at ?? -Infinity) + GRACE_MS - clock.monotonic(), 0)
}
