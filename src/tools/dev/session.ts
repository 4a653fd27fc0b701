import { join } from 'node:path'
import type { Client } from '../../client/index.js'
import { toError } from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import type { Kind, UntypedObject } from '../../core/object.js'
import { install } from '../../resource/install.js'
import { eventually } from '../../support/eventually.js'
import { readManifests } from '../../support/manifests/index.js'
import { PACKAGE_ROOT } from '../../support/own-package.js'
import type { Demo, DemoContext } from './demo.js'

export interface SessionOptions {
  readonly client: Client
  readonly kubeconfig: string
  readonly log: Logger
  readonly signal: AbortSignal
  readonly print: (line: string) => void
  /** How long a check may stay wrong. Default 30,000. */
  readonly patienceMs?: number
}

/** Runs demos one after another, and counts what went wrong. */
export class DemoSession {
  failures = 0
  readonly #options: SessionOptions
  readonly #stops: (() => unknown)[] = []

  constructor(options: SessionOptions) {
    this.#options = options
  }

  /** A demo that fails does not keep the next from running. */
  async run(demo: Demo): Promise<void> {
    const { client, kubeconfig, log, signal, print } = this.#options
    const example = (path: string): string => join(PACKAGE_ROOT, 'examples', path)
    const ctx: DemoContext = {
      client,
      kubeconfig,
      log: log.child({ service: demo.name }),
      signal,
      example,
      apply: (objects) => this.#apply(objects),
      applyExample: async (path) => this.#apply((await readManifests(example(path))).map(({ object }) => object)),
      show: (text) => print(text.replace(/^(?=.)/gm, '    ')),
      onStop: (stop) => void this.#stops.push(stop),
      check: (label, expected, read) => this.#check(label, expected, read),
    }
    print(`\n${demo.name}: ${demo.summary}`)
    try {
      await demo.run(ctx)
    } catch (error) {
      if (!signal.aborted) this.#fail(toError(error).message)
    }
  }

  async stop(): Promise<void> {
    for (const stop of this.#stops.splice(0).reverse()) {
      try {
        await stop()
      } catch (err) {
        this.#options.log.warn({ err }, 'could not clean up')
      }
    }
  }

  async #apply(objects: readonly object[]): Promise<UntypedObject[]> {
    const { client, signal } = this.#options
    const stored: UntypedObject[] = []
    for (const object of objects as readonly UntypedObject[]) {
      const kind: Kind = { apiVersion: object.apiVersion, kind: object.kind }
      if (kind.kind === 'CustomResourceDefinition') {
        await install(client, [object])
        stored.push((await client.get(kind, object.metadata, { signal })) ?? object)
      } else {
        stored.push(await client.apply(kind, object, { force: true, signal }))
      }
    }
    return stored
  }

  async #check(label: string, expected: string, read: () => Promise<string | undefined>): Promise<void> {
    const { signal, print, patienceMs: timeoutMs = 30_000 } = this.#options
    let actual: string | undefined
    const matches = async (): Promise<boolean> => {
      actual = await read().catch((error: unknown) => toError(error).message)
      return actual === expected
    }
    try {
      await eventually(matches, { signal, timeoutMs })
      print(`  ✓ ${label}: ${actual}`)
    } catch {
      signal.throwIfAborted()
      this.#fail(`${label}: ${actual ?? 'nothing'} (expected ${expected})`)
    }
  }

  #fail(line: string): void {
    this.failures++
    this.#options.print(`  ✗ ${line}`)
  }
}
