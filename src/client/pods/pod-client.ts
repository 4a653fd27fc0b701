import type { Requester } from '../transport/requester.js'
import type * as Pods from './types.js'

/** The pod verbs of a client. Each loads its code when it is first used. */
export class PodClient implements Pods.PodAccess {
  readonly #requester: Requester

  constructor(requester: Requester) {
    this.#requester = requester
  }

  async exec(pod: Pods.PodRef, command: readonly string[], options: Pods.ExecOptions = {}): Promise<Pods.ExecResult> {
    return (await import('./exec.js')).exec(this.#requester, pod, command, options)
  }

  async logs(pod: Pods.PodRef, options: Pods.LogOptions = {}): Promise<string> {
    return (await import('./logs.js')).logs(this.#requester, pod, options)
  }

  async *followLogs(pod: Pods.PodRef, options: Pods.LogOptions = {}): AsyncGenerator<string> {
    yield* (await import('./logs.js')).followLogs(this.#requester, pod, options)
  }

  async portForward(pod: Pods.PodRef, port: number, options: Pods.PortForwardOptions = {}): Promise<Pods.Tunnel> {
    return (await import('./port-forward.js')).portForward(this.#requester, pod, port, options)
  }
}
