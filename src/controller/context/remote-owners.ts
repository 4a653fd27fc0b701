import type { Client } from '../../client/index.js'
import { ConfigError, UnknownKindError, isRefusal } from '../../core/errors.js'
import { type KubeObject, keyText } from '../../core/object.js'
import type { Execution } from '../runs/execution.js'

/** Notes the objects that a verb returned from another cluster. */
export function noteOrigin({ server, writeLog, cluster }: Execution, result: unknown): void {
  if (server === undefined) return
  for (const object of [result].flat() as (Partial<KubeObject> | undefined)[]) {
    if (object?.metadata?.uid) (writeLog.origins ??= new Map()).set(object.metadata.uid, cluster)
  }
}

/** Whether it is in doubt that an owner is of the execution's cluster. */
export function mayBeForeign({ server, writeLog, cluster }: Execution, owner: KubeObject): boolean {
  const origin = writeLog.origins?.get(owner.metadata.uid)
  return server === undefined ? origin !== undefined : origin !== cluster
}

/** The garbage collector would not find such an owner, and would delete the object at once. */
export async function assertNotForeign(client: Client, owner: KubeObject, signal: AbortSignal): Promise<void> {
  const { apiVersion, kind, metadata } = owner
  const found = await client.get({ apiVersion, kind }, metadata, { metadataOnly: true, signal }).catch((error) => {
    if (error instanceof UnknownKindError || isRefusal(error)) return undefined
    throw error
  })
  if (found?.metadata.uid === metadata.uid) return
  const problem = `${kind} ${keyText(metadata)} was not found at ${client.server}, so it cannot own an object there`
  throw new ConfigError(`${problem}; use a finalizer to clean up in another cluster`)
}
