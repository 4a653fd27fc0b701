import { existsSync } from 'node:fs'
import { mkdir, mkdtemp, rename, rm, stat, utimes } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { sleep, systemClock } from '../../core/clock.js'
import { supervise, type Supervisor } from '../supervisor.js'
import type { Installation } from './places.js'

const HEARTBEAT_MS = 1000
const ABANDONED_AFTER_MS = 15_000

/** Fills the directory `staged`, which does not exist yet. Its parent is scratch space. */
export type Installer = (staged: string, supervisor: Supervisor) => Promise<void>

/**
 * Makes `target` appear whole or not at all, by renaming. The lock only spares concurrent callers the same
 * download, so a lock that is wrongly taken for abandoned does no harm.
 */
export async function installOnce(target: string, installation: Installation, installer: Installer): Promise<void> {
  const lock = `${target}.lock`
  await mkdir(dirname(target), { recursive: true })
  await acquire(lock, installation)
  const heartbeat = setInterval(() => void utimes(lock, new Date(), new Date()).catch(() => {}), HEARTBEAT_MS)
  try {
    if (!existsSync(target)) await stageAndRename(target, installer)
  } finally {
    clearInterval(heartbeat)
    await rm(lock, { recursive: true, force: true })
  }
}

async function stageAndRename(target: string, installer: Installer): Promise<void> {
  const scratch = await mkdtemp(`${target}.partial-`)
  const supervisor = supervise(scratch)
  try {
    const staged = join(scratch, 'staged')
    await installer(staged, supervisor)
    await rename(staged, target).catch((error: unknown) => {
      if (!existsSync(target)) throw error
    })
  } finally {
    await supervisor.stop()
  }
}

async function acquire(lock: string, { report, signal }: Installation): Promise<void> {
  for (let tries = 0; ; tries++) {
    try {
      await mkdir(lock)
      return
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error
    }
    if (tries === 0) report('Waiting for another install to finish')
    const held = await stat(lock).catch(() => undefined)
    if (held && Math.abs(Date.now() - held.mtimeMs) > ABANDONED_AFTER_MS)
      await rm(lock, { recursive: true, force: true })
    else await sleep(systemClock, 200, signal)
  }
}
