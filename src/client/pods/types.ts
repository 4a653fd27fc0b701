import type { ObjectKey, ObjectMeta } from '../../core/object.js'

/** A pod, or its key. */
export type PodRef = ObjectKey | { readonly metadata: ObjectKey & Pick<ObjectMeta, 'annotations'> }

interface ContainerOptions {
  /** Default: the only one, or the one that a pod's `kubectl.kubernetes.io/default-container` annotation names. */
  readonly container?: string | undefined
  readonly signal?: AbortSignal | undefined
}

export interface ExecOptions extends ContainerOptions {
  /** Default: none. Pass secrets here, since the arguments are written to the cluster's audit log. */
  readonly stdin?: string | Uint8Array | AsyncIterable<string | Uint8Array> | undefined
  /** Takes the output as it arrives, in place of `stdout` and without a limit. The command waits for its promise. */
  readonly onStdout?: ((chunk: Buffer) => unknown) | undefined
  /** With false, a non-zero exit code is returned. Default true: it is an `ExecError`. */
  readonly throwOnFailure?: boolean | undefined
  /** More output than this, on both streams together, is an error. Default 16 MiB. */
  readonly maxBytes?: number | undefined
}

export interface ExecResult {
  readonly stdout: string
  readonly stderr: string
  readonly exitCode: number
}

export interface LogOptions extends ContainerOptions {
  /** Starts this many lines from the end. Default: at the start. */
  readonly tailLines?: number | undefined
  /** Starts at this time, to the second. */
  readonly since?: Date | undefined
  /** Reads the container's previous run. Default false. */
  readonly previous?: boolean | undefined
  /** Starts each line with its time. Default false. */
  readonly timestamps?: boolean | undefined
  /** A longer log, or in `followLogs` a longer line, is an error. Default 16 MiB. */
  readonly maxBytes?: number | undefined
}

export interface PortForwardOptions {
  /** Closes the tunnel. */
  readonly signal?: AbortSignal | undefined
  /** Hears why a connection was reset. Default: `close()` rejects with the first such error. */
  readonly onError?: ((error: Error) => void) | undefined
}

export interface Tunnel extends AsyncDisposable {
  /** On 127.0.0.1. */
  readonly port: number
  /** Stops listening, and cuts the open connections. */
  close(): Promise<void>
}

/** The way into pods, shared by the client, `ctx`, `ctx.as(...)` and `ctx.cluster(...)`. */
export interface PodAccess {
  /**
   * Runs a program in a container, without a shell, and never twice. It needs `get` and `create` on `pods/exec`.
   *
   * @example
   * const { stdout } = await ctx.exec(pod, ['psql', '-At'], { container: 'db', stdin: 'select 1' })
   */
  exec(pod: PodRef, command: readonly string[], options?: ExecOptions): Promise<ExecResult>
  /**
   * A container's log so far. It needs `get` on `pods/log`.
   *
   * @example
   * const text = await ctx.logs(pod, { container: 'db', tailLines: 100 })
   */
  logs(pod: PodRef, options?: LogOptions): Promise<string>
  /**
   * The lines of a container's log, until the container ends or the loop is left.
   *
   * @example
   * for await (const line of ctx.followLogs(pod)) if (line.includes('ready')) break
   */
  followLogs(pod: PodRef, options?: LogOptions): AsyncIterable<string>
  /**
   * Listens on a free loopback port, and passes each connection to a port of the pod. It needs `get` and `create` on
   * `pods/portforward`.
   *
   * @example
   * await using tunnel = await ctx.portForward(pod, 8080)
   * await fetch(`http://127.0.0.1:${tunnel.port}/status`)
   */
  portForward(pod: PodRef, port: number, options?: PortForwardOptions): Promise<Tunnel>
}
