import { setTimeout as sleep } from 'node:timers/promises'
import { type Kind, type KubeObject, keyText } from 'kube-deputy'
import { ConfigMap, Secret } from 'kube-deputy/kinds'
import type { Admin } from './admin.js'
import type { Journal } from './journal.js'
import { foreignMarks, fromBase64, tenantOf } from './tenants.js'
import { INSTALLED_LABEL } from './workloads/package-model.js'
import { Policy, ROOT_LABEL } from './workloads/policy-model.js'
import { MADE_LABEL } from './workloads/secrets.js'

/** The values in an object that belong to another tenant than the object does. */
export function leaksIn(object: KubeObject): string[] {
  const { namespace = '', name } = object.metadata
  const hidden = object.kind === Secret.kind ? Object.values((object as Secret).data ?? {}).map(fromBase64) : []
  // A replica lives in a cluster's namespace, and is named after its root's.
  const owner = tenantOf(object.kind === Policy.kind ? name : namespace)
  return foreignMarks(JSON.stringify([object, hidden]), owner)
}

/** Watches what the controllers write, since a leak that is mended a moment later is still a leak. */
export async function watchIsolation(admin: Admin, journal: Journal, signal: AbortSignal): Promise<void> {
  function judge(object: KubeObject): void {
    journal.count("versions searched for other tenants' data")
    const leaks = leaksIn(object).join(', ')
    if (leaks) journal.violation(`data across tenants: the ${object.kind} ${keyText(object.metadata)} holds ${leaks}`)
  }

  async function follow(kind: Kind<KubeObject>, labels: string): Promise<void> {
    while (!signal.aborted) {
      const watching = admin.once(async (client) => {
        let resourceVersion = ''
        for await (const page of client.pages(kind, { labels, signal })) {
          page.items.forEach(judge)
          resourceVersion = page.resourceVersion
        }
        for await (const { type, object } of client.watch(kind, { labels, resourceVersion, signal }))
          if (type !== 'BOOKMARK') judge(object)
      })
      // Each restart of the server breaks the watch.
      await watching.catch(() => sleep(200))
    }
  }

  await Promise.all([
    follow(Policy, ROOT_LABEL),
    follow(ConfigMap, INSTALLED_LABEL),
    follow(Secret, INSTALLED_LABEL),
    follow(Secret, MADE_LABEL),
  ])
}
