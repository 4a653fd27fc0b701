import type { Client } from '../../../index.js'
import { Namespace, Secret } from '../../../kinds/index.js'
import { PackageError } from '../errors.js'
import { appAnnotations, desiredSpec, MANUALLY_CONTROLLED } from '../install/desired-app.js'
import { assertInputsAllowed } from '../install/package-inputs.js'
import { selectPackage, visiblePackages } from '../install/select.js'
import { type App, Package, PackageInstall } from '../kinds.js'
import { usingPlaceholders } from '../placeholders.js'
import type { AccountMay } from './target.js'

export interface Catalogue {
  readonly client: Client
  readonly globalNamespace: string
  readonly kubernetesVersion: () => Promise<string>
  readonly may: AccountMay | undefined
}

/** An App as its install would write it, which need not be as kapp-controller has. Throws if the install would fail. */
export async function asInstalled(
  app: App,
  { client, globalNamespace, kubernetesVersion, may }: Catalogue,
): Promise<App> {
  const { namespace, name, annotations = {}, ownerReferences = [] } = app.metadata
  const isInstalled =
    ownerReferences.some(({ kind }) => kind === PackageInstall.kind) && !(MANUALLY_CONTROLLED in annotations)
  const install = isInstalled ? await client.get(PackageInstall, { namespace, name }) : undefined
  if (!install) return app

  const packages = await visiblePackages(install, globalNamespace, {
    list: async (place, refName) =>
      (await client.list(Package, { namespace: place })).filter(({ spec }) => spec.refName === refName),
    home: () => client.get(Namespace, { name: namespace }),
  })
  const chosen = await selectPackage(install, packages, kubernetesVersion)
  const desired = desiredSpec(install, chosen, app.spec.syncPeriod ?? '')
  await assertInputsAllowed(install, desired, async (kind, key) => {
    return (await may?.('get', { ...kind, ...key })) === false ? new PackageError('forbidden') : undefined
  })
  const exists = async (secret: string): Promise<boolean> =>
    Boolean(await client.get(Secret, { namespace, name: secret }))
  const spec = { ...desired, fetch: await usingPlaceholders(desired.fetch ?? [], name, exists) }
  return { ...app, metadata: { ...app.metadata, annotations: appAnnotations(install, chosen, annotations) }, spec }
}
