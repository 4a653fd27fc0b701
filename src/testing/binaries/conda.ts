import { basename } from 'node:path'
import { DeputyError } from '../../core/errors.js'
import { lastWords } from '../supervisor.js'
import { installOnce } from './install.js'
import { findProgram, type Installation, pathDirectories } from './places.js'

const REPORT_EVERY_MS = 10_000

/** Installs conda-forge packages into `target`. Their programs must not depend on where they were installed. */
export async function installWithConda(
  target: string,
  packages: readonly string[],
  installation: Installation,
): Promise<void> {
  const { env, report, signal } = installation
  const tool = ['micromamba', 'mamba', 'conda'].map((name) => findProgram(name, pathDirectories(env))).find(Boolean)
  if (!tool) throw new DeputyError('none of micromamba, mamba and conda is on PATH')

  await installOnce(target, installation, async (staged, supervisor) => {
    signal?.throwIfAborted()
    report(`Installing ${packages.join(', ')} with ${basename(tool)} into ${target} (first run only)`)
    const args = ['create', '--yes', '--prefix', staged, '--override-channels', '--channel', 'conda-forge']
    const program = supervisor.run(tool, [...args, ...packages], env)
    let waitedMs = 0
    const ticker = setInterval(
      () => report(`Still installing (${(waitedMs += REPORT_EVERY_MS) / 1000} s)`),
      REPORT_EVERY_MS,
    )
    const abort = (): void => void program.kill()
    signal?.addEventListener('abort', abort)
    const outcome = await program.exited
    clearInterval(ticker)
    signal?.removeEventListener('abort', abort)
    signal?.throwIfAborted()
    if (outcome !== 0) throw new DeputyError(`${program.name} failed (${outcome}): ${lastWords(program)}`)
  })
}
