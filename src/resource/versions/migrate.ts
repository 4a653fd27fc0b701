import { createHash } from 'node:crypto'
import type { Abortable, Client } from '../../client/index.js'
import { retryOnConflict } from '../../core/conflicts.js'
import { ApiError, ConfigError, DeputyError, hasCode } from '../../core/errors.js'
import { createLimiter } from '../../core/limiter.js'
import { managedEntries, withoutVersions } from '../../core/managed-fields.js'
import { type Kind, type KubeObject, keyText, splitApiVersion } from '../../core/object.js'
import type { CustomResourceDefinition } from '../../kinds/index.js'
import { CRD_KIND } from '../../support/crd.js'
import { eventually } from '../../support/eventually.js'

const WRITES_AT_ONCE = 8
const FAILURES_SHOWN = 5

/**
 * Rewrites every object of a custom kind in the kind's version, and removes the other versions from their `managedFields`
 * and from the CRD's `status.storedVersions`, after which they can be dropped. It changes no field, and can be interrupted and run again.
 *
 * @example
 * const { objects } = await migrateStorage(client, Database)
 */
export async function migrateStorage(
  client: Client,
  kind: Kind<KubeObject>,
  { signal }: Abortable = {},
): Promise<{ readonly objects: number }> {
  const { group, version } = splitApiVersion(kind.apiVersion)
  const { plural } = await client.resource(kind, { signal })
  const name = `${plural}.${group}`
  const readDefinition = async (): Promise<CustomResourceDefinition> => {
    const crd = await client.get(CRD_KIND, { name }, { signal })
    if (!crd) throw new ConfigError(`there is no CRD ${name}; only a custom kind can be migrated`)
    const stored = crd.spec.versions.find(({ storage }) => storage)?.name
    if (stored === version) return crd
    throw new ConfigError(`the CRD ${name} stores ${stored}, not ${version}; apply the new CRD first`)
  }
  const storedIn = ({ status }: CustomResourceDefinition): string => status?.storedVersions?.join() ?? ''

  const before = storedIn(await readDefinition())
  if (before === version) return { objects: await rewriteAll(client, kind, namesOlderVersion, signal) }
  await eventually(() => expectStorageVersion(client, kind, plural, signal), { signal })
  const objects = await rewriteAll(client, kind, () => true, signal)

  const crd = await readDefinition()
  if (![before, version].includes(storedIn(crd))) {
    throw new DeputyError(`the stored versions of ${name} changed during the migration; run it again`)
  }
  const trimmed = { metadata: { resourceVersion: crd.metadata.resourceVersion }, status: { storedVersions: [version] } }
  await client.patch(CRD_KIND, { name }, trimmed, { subresource: 'status', signal })
  return { objects }
}

/** For a moment after a CRD changes, the server still writes the previous version. Discovery says when it has caught up. */
async function expectStorageVersion(
  client: Client,
  { apiVersion, kind }: Kind<KubeObject>,
  plural: string,
  signal: AbortSignal | undefined,
): Promise<void> {
  const wanted = createHash('sha256').update(`${apiVersion}/${kind}`).digest().subarray(0, 8).toString('base64')
  const { resources } = (await client.request({ path: `/apis/${apiVersion}`, signal })) as {
    resources: { name: string; storageVersionHash?: string }[]
  }
  const { storageVersionHash = wanted } = resources.find(({ name }) => name === plural) ?? {}
  if (storageVersionHash !== wanted) throw new Error(`the server does not store ${kind} as ${apiVersion} yet`)
}

function namesOlderVersion(object: KubeObject, { apiVersion }: Kind<KubeObject>): boolean {
  return managedEntries(object).some((entry) => entry.apiVersion !== apiVersion)
}

function rewrite(
  client: Client,
  kind: Kind<KubeObject>,
  listed: KubeObject,
  signal: AbortSignal | undefined,
): Promise<unknown> {
  const { namespace, name } = listed.metadata
  // The server stores an unchanged object again if its encoding differs, and nobody's edit can be overwritten.
  if (!namesOlderVersion(listed, kind)) return client.patch(kind, listed.metadata, {}, { signal })
  return retryOnConflict(async () => {
    const [object] = await client.list(kind, { namespace, fields: { 'metadata.name': name }, signal })
    if (!object) return
    const managedFields = withoutVersions(object, (apiVersion) => apiVersion !== kind.apiVersion)
    const metadata = { resourceVersion: object.metadata.resourceVersion, managedFields }
    await client.patch(kind, listed.metadata, { metadata }, { signal })
  })
}

async function rewriteAll(
  client: Client,
  kind: Kind<KubeObject>,
  needsIt: typeof namesOlderVersion,
  signal: AbortSignal | undefined,
): Promise<number> {
  // Metadata is small, and a list that is read in one go cannot expire while the writes take their time.
  const objects = (await client.list(kind, { metadataOnly: true, signal })).filter((object) => needsIt(object, kind))
  const failures: string[] = []
  const limit = createLimiter(WRITES_AT_ONCE)
  let fatal: unknown
  const attempt = async (object: KubeObject): Promise<void> => {
    const { metadata } = object
    if (fatal) return
    try {
      await rewrite(client, kind, object, signal)
    } catch (error) {
      if (!(error instanceof ApiError)) fatal = error
      else if (!hasCode(error, 404) || (await client.get(kind, metadata, { metadataOnly: true, signal }))) {
        failures.push(`${keyText(metadata)}: ${error.message}`)
      }
    }
  }
  await Promise.all(objects.map((object) => limit(() => attempt(object))))
  if (fatal) throw fatal
  if (failures.length === 0) return objects.length
  const problem = `${failures.length} of ${objects.length} ${kind.kind} objects could not be rewritten`
  throw new DeputyError(`${problem}, so storedVersions is unchanged: ${failures.slice(0, FAILURES_SHOWN).join('; ')}`)
}
