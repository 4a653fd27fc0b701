import { setTimeout as sleep } from 'node:timers/promises'
import type { Kind, KubeObject } from 'kube-deputy'
import { ConfigMap, Secret, ServiceAccount } from 'kube-deputy/kinds'
import type { Stage } from './stage.js'
import { TENANTS } from './tenants.js'
import { OWNER_LABEL } from './workloads/owners.js'
import { App, INSTALLED_LABEL, PackageInstall } from './workloads/package-model.js'
import { Policy, ROOT_LABEL } from './workloads/policy-model.js'
import { SecretImport, SecretTemplate } from './workloads/secrets.js'

const CLEAN_UP_MS = 60_000

/**
 * Backs etcd up, deletes what the services act on, lets them clean up after it, and restores the backup. The models
 * know of none of this, so afterwards they are right again, and every object is one that a service has seen deleted.
 */
export async function loseAndRestore({ admin, journal }: Stage): Promise<void> {
  const removeAll = async (kind: Kind<KubeObject>, labels?: string): Promise<void> => {
    for (const namespace of TENANTS)
      for (const { metadata } of await admin.list(kind, { namespace, labels })) await admin.remove(kind, metadata)
  }
  const left = async (): Promise<number> => {
    const kinds = [
      [Policy, ROOT_LABEL],
      [ConfigMap, INSTALLED_LABEL],
      [Secret, INSTALLED_LABEL],
    ] as const
    return (await Promise.all(kinds.map(([kind, labels]) => admin.list<KubeObject>(kind, { labels })))).flat().length
  }

  journal.note('FAULT backup of etcd')
  const restore = await admin.backUp()
  for (const kind of [Policy, PackageInstall, App, SecretTemplate, SecretImport]) await removeAll(kind)
  await removeAll(ConfigMap, OWNER_LABEL)
  for (const deadline = performance.now() + CLEAN_UP_MS; (await left()) > 0 && performance.now() < deadline;)
    await sleep(500)
  await removeAll(ServiceAccount)
  await sleep(1000)
  journal.note('FAULT restore of etcd')
  await restore()
  journal.countFault('etcd restored')
}
