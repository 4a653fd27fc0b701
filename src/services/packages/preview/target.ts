// The cluster as a preview sees it: with the caller's rights, and with no way to change it.
import { type AccountKey, type Client, getOrInsert, hasCode, keyText, valueAt } from '../../../index.js'
import type { AppTarget } from '../app/run.js'
import { groupOf } from '../deploy/objects.js'
import { type Place, requestsAs } from '../deploy/target.js'
import { PackageError } from '../errors.js'

/** What the App's own account may do. It resolves to `undefined` if the caller may not ask. */
export type AccountMay = (
  verb: string,
  place: Place & { readonly name?: string | undefined },
) => Promise<boolean | undefined>

export function rightsOf({ namespace, name }: AccountKey, client: Client): AccountMay {
  const user = `system:serviceaccount:${namespace}:${name}`
  const groups = ['system:serviceaccounts', `system:serviceaccounts:${namespace}`, 'system:authenticated']
  const answers = new Map<string, Promise<boolean | undefined>>()

  function ask(resourceAttributes: object): Promise<boolean | undefined> {
    const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews'
    return getOrInsert(answers, JSON.stringify(resourceAttributes), () =>
      client.request({ method: 'POST', path, body: { spec: { user, groups, resourceAttributes } } }).then(
        (review) => valueAt(review, ['status', 'allowed']) === true,
        (error: unknown) => (hasCode(error, 403) ? undefined : Promise.reject(error)),
      ),
    )
  }

  return async (verb, place) => {
    const { plural, namespaced } = await client.resource({ apiVersion: place.apiVersion, kind: place.kind })
    const all = { verb, group: groupOf(place), resource: plural, namespace: namespaced ? place.namespace : undefined }
    const mayAll = await ask(all)
    return mayAll === false && place.name ? ask({ ...all, name: place.name }) : mayAll
  }
}

const refuse = (): Promise<never> => Promise.reject(new Error('a preview must not write'))

/** `account` is the App's, where `client` is the caller's. Without one, `client` has the App's own kubeconfig. */
export function readOnlyTarget(
  client: Client,
  signal: AbortSignal,
  account?: AccountKey & { readonly may: AccountMay },
): AppTarget {
  const scan: AppTarget['actor']['scan'] = async (kind, query, visit) => {
    for await (const { items } of client.pages(kind, query)) for (const item of items) visit(item)
  }
  const requests = requestsAs(
    {
      resource: (kind) => client.resource(kind),
      get: (kind, key) => client.get(kind, key, { signal }),
      request: (request) => client.request(request),
      apply: (kind, draft, options) => client.apply(kind, draft, { ...options, dryRun: true }),
      scan,
      create: refuse,
      patch: refuse,
      delete: refuse,
    },
    signal,
  )

  // A tenant's chart could send what it looks up to a registry of its own, so it must not see with the caller's eyes.
  async function assertMayLookUp(...[verb, place]: Parameters<AccountMay>): Promise<void> {
    if (!account || ((await account.may(verb, place)) ?? place.namespace === account.namespace)) return
    throw new PackageError(
      `the account ${keyText(account)} may not ${verb} this ${place.kind}, or you may not ask whether it may`,
    )
  }

  return {
    ...requests,
    account: account && { namespace: account.namespace, name: account.name },
    discovery: client,
    actor: {
      async get(kind, key, options) {
        await assertMayLookUp('get', { ...kind, ...key })
        return client.get(kind, key, options)
      },
      async scan(kind, query, visit) {
        await assertMayLookUp('list', { ...kind, namespace: query.namespace })
        return scan(kind, query, visit)
      },
    },
  }
}
