import type { Manager } from 'kube-deputy'
import { Secret } from 'kube-deputy/kinds'
import { DnsRecord } from './record.js'

/** A Secret's owner offers it with this label. It is also the finalizer that then holds the Secret. */
export const CREDENTIALS = 'example.com/dns-credentials'

/** Deleting a namespace deletes all that is in it at once, and a record's cleanup needs its token. */
export function keepCredentials(manager: Manager): void {
  manager.controller(manager.cache.informer(Secret, { labels: CREDENTIALS }), () => {}, {
    name: 'dns-credentials',
    finalizer: {
      name: CREDENTIALS,
      async cleanup({ metadata: { namespace, name } }, ctx) {
        // The run holds this list, so it runs again as each record goes.
        const users = (await ctx.list(DnsRecord, { namespace })).filter(({ spec }) => spec.secretName === name)
        return users.length > 0 ? { waitingFor: `${users.length} DNS records` } : undefined
      },
    },
  })
}
