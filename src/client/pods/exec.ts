import { ConfigError, DeputyError, ExecError, hasCode } from '../../core/errors.js'
import { keyText } from '../../core/object.js'
import { withEither } from '../../core/signals.js'
import type { Requester } from '../transport/requester.js'
import { type Channels, V4, V5, withChannels } from './channels.js'
import { DEFAULT_MAX_BYTES, defaultContainer, podKey, podPath } from './target.js'
import type { ExecOptions, ExecResult, PodRef } from './types.js'

const [STDIN, STDOUT, STDERR, STATUS] = [0, 1, 2, 3]

interface Status {
  readonly status?: string
  readonly message?: string
  readonly details?: { readonly causes?: readonly { readonly reason?: string; readonly message?: string }[] }
}

export async function exec(
  requester: Requester,
  pod: PodRef,
  command: readonly string[],
  options: ExecOptions,
): Promise<ExecResult> {
  if (!Array.isArray(command) || !command[0] || command.some((word) => typeof word !== 'string')) {
    throw new ConfigError("a command must be a list of strings that starts with a program, such as ['ls', '-l']")
  }
  const { container = defaultContainer(pod), stdin, onStdout, maxBytes = DEFAULT_MAX_BYTES } = options
  // The arguments are left out, since errors are logged.
  const what = `${command[0]} in the pod ${keyText(podKey(pod))}`
  const hasInput = stdin !== undefined
  const request = {
    path: podPath(pod, 'exec'),
    query: { command, container, stdout: true, stderr: true, stdin: hasInput || undefined },
    // In version 4 a command would wait for the end of its input for ever, so the server had better refuse to start it.
    protocols: hasInput ? [V5] : [V5, V4],
  }
  // An error of the caller's own stream reaches the caller as it is.
  const failing = new AbortController()
  const fail = (error: unknown): void => failing.abort(error)
  const received: Buffer[][] = [[], [], [], []]
  const textOf = (channel: number): string => Buffer.concat(received[channel] ?? []).toString()
  let size = 0

  async function converse(channels: Channels): Promise<Status> {
    if (hasInput) feed(channels, stdin).catch(fail)
    await channels.read(async (channel, data) => {
      if (channel === STDOUT && onStdout) return (async () => onStdout(data))().catch(fail)
      if ((size += data.length) > maxBytes + (channel === STATUS ? 1 << 20 : 0)) {
        throw new DeputyError(`${what} wrote more than ${maxBytes} bytes; raise maxBytes, or use onStdout`)
      }
      return received[channel]?.push(data)
    })
    failing.signal.throwIfAborted()
    if (textOf(STATUS) === '') throw new Error(`the stream broke before ${what} had ended; it may still be running`)
    return JSON.parse(textOf(STATUS)) as Status
  }

  const { status, message, details } = await withEither(failing.signal, options.signal, (signal) =>
    withChannels(requester, { ...request, signal }, converse),
  ).catch((cause: unknown) => {
    // A refusal of the protocol is a bare 403, where one by RBAC has a reason.
    if (!hasInput || !hasCode(cause, 403) || cause.reason) throw cause
    throw new DeputyError(`cannot run ${what} with stdin, which needs Kubernetes 1.30: ${cause.message}`, { cause })
  })
  const code = status === 'Success' ? '0' : details?.causes?.find(({ reason }) => reason === 'ExitCode')?.message
  if (code === undefined) throw new DeputyError(`cannot run ${what}: ${message}`)
  const result = { stdout: textOf(STDOUT), stderr: textOf(STDERR), exitCode: Number(code) }
  if (result.exitCode !== 0 && options.throwOnFailure !== false) throw new ExecError(what, result)
  return result
}

async function feed(channels: Channels, stdin: NonNullable<ExecOptions['stdin']>): Promise<void> {
  for await (const piece of typeof stdin === 'string' || stdin instanceof Uint8Array ? [stdin] : stdin) {
    await channels.write(STDIN, typeof piece === 'string' ? Buffer.from(piece) : piece)
    if (!channels.isOpen) return
  }
  await channels.end(STDIN)
}
