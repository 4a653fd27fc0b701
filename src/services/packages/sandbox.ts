import { spawn } from 'node:child_process'
import { mkdir, mkdtemp, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { PackageError } from './errors.js'
import { LARGE, LIMITS, sizeText } from './limits.js'
import type { StepContext } from './settings.js'
import { isBrokenLink } from './source/broken-links.js'
import { cleanPath } from './source/tree.js'
import { roomFor } from './step.js'

export class ProgramError extends PackageError {
  readonly exitCode: number

  constructor(message: string, exitCode: number) {
    super(message)
    this.exitCode = exitCode
  }
}

export interface RunOptions {
  readonly env?: Readonly<Record<string, string>>
  /** The working directory, within the sandbox. */
  readonly cwd?: string
  readonly input?: Buffer | undefined
  /** Default: `LIMITS.outputBytes`. */
  readonly outputBytes?: number
  /** Stops the program once the sandbox holds this much. Default: not measured. */
  readonly diskBytes?: number
}

export interface Output {
  readonly stdout: Buffer
  readonly stderr: string
}

/** A private directory, which is also the home of the programs run in it. */
export interface Sandbox {
  readonly root: string
  /** Writes plain files, never links, under `directory`. */
  write(directory: string, files: Iterable<readonly [string, Buffer | string]>): Promise<void>
  /** Runs without a shell and inherits no environment. Throws unless the program exits with 0. */
  run(program: string, args: readonly string[], options?: RunOptions): Promise<Output>
}

const STDERR_CHARACTERS = 16_384
const MEASURE_EVERY_MS = 50
const ROUNDS_PER_DISK_CHECK = 4

export async function withSandbox<T>(context: StepContext, work: (sandbox: Sandbox) => Promise<T>): Promise<T> {
  const root = await mkdtemp(join(tmpdir(), 'deputy-packages-'))
  try {
    return await work({
      root,
      async write(directory, files) {
        await mkdir(join(root, directory), { recursive: true })
        for (const [path, content] of files) {
          context.signal.throwIfAborted()
          if (typeof content !== 'string' && isBrokenLink(content)) continue
          const file = join(root, directory, cleanPath(path))
          await mkdir(dirname(file), { recursive: true })
          await writeFile(file, content, { mode: 0o600 })
        }
      },
      run: (program, args, options = {}) => run(program, args, options, root, context),
    })
  } finally {
    await rm(root, { recursive: true, force: true, maxRetries: 3 })
  }
}

function run(
  program: string,
  args: readonly string[],
  { env, cwd = '', input, outputBytes = LIMITS.outputBytes, diskBytes }: RunOptions,
  root: string,
  context: StepContext,
): Promise<Output> {
  const { signal, searchPath } = context
  return new Promise((resolve, reject) => {
    signal.throwIfAborted()
    const child = spawn(program, args, {
      cwd: join(root, cwd),
      env: { PATH: searchPath, HOME: root, TMPDIR: root, LC_ALL: 'C', ...env },
      // Its own process group, so that its helpers end with it.
      detached: true,
    })
    const chunks: Buffer[] = []
    let size = 0
    let stderr = ''
    let failure: unknown
    let ended = false

    const send = (name: NodeJS.Signals): void => {
      try {
        if (!ended && child.pid !== undefined) process.kill(-child.pid, name)
      } catch {
        // The group has ended already.
      }
    }
    const stop = (reason: unknown): void => {
      if (!ended) failure ??= reason
      send('SIGKILL')
    }
    let isLarge = false
    /** Suspends the program until its sync may use the whole of its limits. */
    const awaitRoom = async (what: keyof typeof LARGE, amount: number): Promise<void> => {
      if (isLarge || amount <= LARGE[what]) return
      isLarge = true
      send('SIGSTOP')
      await roomFor(context, what, amount).then(() => send('SIGCONT'), stop)
    }
    const exceeds = (limit: number, what: string): void =>
      stop(new PackageError(`${program} went past the limit of ${sizeText(limit)} of ${what}`))
    const abort = (): void => stop(signal.reason)
    let rounds = 0
    const measure = async (): Promise<void> => {
      const resident = await residentBytes(child.pid)
      if (resident > LIMITS.programMemoryBytes) exceeds(LIMITS.programMemoryBytes, 'memory')
      await awaitRoom('programMemoryBytes', resident)
      if (diskBytes !== undefined && ++rounds % ROUNDS_PER_DISK_CHECK === 0 && (await directoryBytes(root)) > diskBytes)
        exceeds(diskBytes, 'disk')
      if (!ended) watchdog.refresh()
    }
    const watchdog = setTimeout(() => void measure(), MEASURE_EVERY_MS)
    signal.addEventListener('abort', abort)

    child.stdout.on('data', (chunk: Buffer) => {
      size += chunk.length
      if (size > outputBytes) exceeds(outputBytes, 'output')
      else chunks.push(chunk)
      void awaitRoom('downloadBytes', size)
    })
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      if (stderr.length < STDERR_CHARACTERS) stderr += text
    })
    // A program that fails early closes its input; its exit code tells the story.
    child.stdin.on('error', () => {}).end(input)
    child.on('error', (error: NodeJS.ErrnoException) => {
      failure ??=
        error.code === 'ENOENT' ? new PackageError(`the program "${program}" is not on the controller's PATH`) : error
    })
    child.on('close', (code, killedBy) => {
      ended = true
      clearTimeout(watchdog)
      signal.removeEventListener('abort', abort)
      // The directory's name differs on every run, which would make the same failure look new.
      const said = stderr.replaceAll(`${root}/`, '').trim()
      if (failure) reject(failure)
      else if (code === 0) resolve({ stdout: Buffer.concat(chunks), stderr: said })
      else reject(new ProgramError(said || `${program} ended with ${code ?? killedBy}`, code ?? 1))
    })
  })
}

/** Zero where there is no /proc. */
async function residentBytes(pid: number | undefined): Promise<number> {
  const status = await readFile(`/proc/${pid}/status`, 'utf8').catch(() => '')
  return Number(/^VmRSS:\s*(\d+) kB/m.exec(status)?.[1] ?? 0) * 1024
}

async function directoryBytes(directory: string): Promise<number> {
  // Files come and go while the program works.
  const paths = await readdir(directory, { recursive: true }).catch(() => [])
  const stats = await Promise.all(paths.map((path) => stat(join(directory, path)).catch(() => undefined)))
  return stats.reduce((sum, file) => sum + (file?.size ?? 0), 0)
}
