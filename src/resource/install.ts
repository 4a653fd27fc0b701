import type { Client } from '../client/index.js'
import { DeputyError } from '../core/errors.js'
import type { Draft, UntypedObject } from '../core/object.js'
import { CustomResourceDefinition } from '../kinds/index.js'
import { eventually } from '../support/eventually.js'

/** A manifest, or a kind made by `defineResource`. */
export type Installable =
  { readonly crd: object } | { readonly apiVersion: string; readonly kind: string } | Draft<UntypedObject>

type Manifest = Draft<UntypedObject> & { readonly apiVersion: string; readonly kind: string }

/**
 * Applies manifests and the CRDs of `defineResource` kinds with any client, and resolves once the new kinds are served.
 * Namespaces and CRDs go first, since the rest may need them.
 *
 * @example
 * await install(connect({ context: 'staging' }), [Mirror])
 */
export async function install(client: Client, items: readonly Installable[]): Promise<void> {
  const manifests = items.map((item) => ('crd' in item && !('metadata' in item) ? item.crd : item) as Manifest)
  const apply = (manifest: Manifest): Promise<UntypedObject> =>
    client.apply({ apiVersion: manifest.apiVersion, kind: manifest.kind }, manifest, { force: true })
  const isDefinition = ({ kind }: Manifest): boolean => kind === CustomResourceDefinition.kind
  const isNamespace = ({ kind }: Manifest): boolean => kind === 'Namespace'

  await Promise.all(manifests.filter(isNamespace).map(apply))
  const definitions = await Promise.all(
    manifests.filter(isDefinition).map(async (manifest) => apply(await fittedTo(client, manifest))),
  )
  await Promise.all(definitions.map(({ metadata }) => served(client, metadata.name)))
  for (const manifest of manifests) if (!isDefinition(manifest) && !isNamespace(manifest)) await apply(manifest)
}

/** Before 1.30 a CRD has no `selectableFields`, and the server refuses to apply one that names any. */
async function fittedTo(client: Client, manifest: Manifest): Promise<Manifest> {
  const { spec } = manifest as Partial<CustomResourceDefinition>
  if (!spec?.versions?.some((version) => version.selectableFields)) return manifest
  if ((await minorVersion(client)) >= 30) return manifest
  const versions = spec.versions.map((version) => ({ ...version, selectableFields: undefined }))
  return { ...manifest, spec: { ...spec, versions } }
}

/** 34 for Kubernetes 1.34. */
export async function minorVersion(client: Client): Promise<number> {
  const { minor } = (await client.request({ path: '/version' })) as { minor: string }
  return Number.parseInt(minor, 10)
}

async function served(client: Client, name: string): Promise<void> {
  const { spec, conflict } = await eventually(async () => {
    const crd = await client.get(CustomResourceDefinition, { name })
    const find = (type: string, status: string): { message?: string } | undefined =>
      crd?.status?.conditions?.find((condition) => condition.type === type && condition.status === status)
    const conflict = find('NamesAccepted', 'False')
    if (!crd || !(conflict ?? find('Established', 'True'))) throw new Error(`the CRD ${name} is not established`)
    return { spec: crd.spec, conflict }
  })
  if (conflict) throw new DeputyError(`the server does not accept the names of the CRD ${name}: ${conflict.message}`)
  for (const version of spec.versions.filter((candidate) => candidate.served)) {
    const kind = { apiVersion: `${spec.group}/${version.name}`, kind: spec.names.kind }
    // A list from the watch cache succeeds only once watches do.
    const path = `/apis/${kind.apiVersion}/${spec.names.plural}`
    await eventually(() => client.request({ path }))
    await eventually(() => client.request({ path, query: { resourceVersion: '0' } }))
    await eventually(() => client.resource(kind))
  }
}
