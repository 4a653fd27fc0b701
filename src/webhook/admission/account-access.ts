import type { Client } from '../../client/index.js'
import { jsonEqual } from '../../core/json.js'
import { type AccountKey, type KubeObject, keyText, type UntypedObject } from '../../core/object.js'
import type { Reviewed, UserInfo, ValidatingHandler } from './types.js'

type NamedAccount = string | AccountKey | undefined

export interface AccountAccessOptions<T extends KubeObject = UntypedObject> {
  /** Needs `create` on `subjectaccessreviews`. */
  readonly client: Client
  /** The accounts that the controller will act as for this object. A bare name is in the object's namespace. */
  readonly accounts: (object: Reviewed<T>) => NamedAccount | readonly NamedAccount[]
}

interface AccessReview extends KubeObject {
  readonly spec: object
  readonly status?: { readonly allowed?: boolean }
}

const SubjectAccessReview = { apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview' }
const WAYS_TO_BORROW = [{ verb: 'impersonate' }, { verb: 'create', subresource: 'token' }]

async function mayBorrow(client: Client, user: UserInfo, account: AccountKey, signal: AbortSignal): Promise<boolean> {
  const { username, uid, groups, extra } = user
  for (const way of WAYS_TO_BORROW) {
    const resourceAttributes = { ...way, group: '', resource: 'serviceaccounts', ...account }
    const spec = { user: username, uid, groups, extra, resourceAttributes }
    const review = await client.create<AccessReview>(SubjectAccessReview, { spec }, { signal })
    if (review.status?.allowed) return true
  }
  return false
}

/** What an author can steer a controller with: all but the status and the metadata that machinery keeps. */
function intentOf(object: { readonly metadata: Partial<KubeObject['metadata']> }): object {
  const { labels, annotations } = object.metadata
  return { ...object, status: undefined, metadata: { labels, annotations } }
}

/**
 * A validating handler that admits an object only if its author may impersonate, or mint tokens for, every account
 * that it names. Without it, whoever can write the object has the rights of any account that the controller can use.
 * Updates are checked too, unless they touch only the status, finalizers or owners. A failed check denies.
 *
 * @example
 * server.validate(
 *   { path: '/mirrors', kind: Mirror },
 *   requireAccountAccess({ client, accounts: (mirror) => mirror.spec.serviceAccountName }),
 * )
 */
export function requireAccountAccess<T extends KubeObject = UntypedObject>({
  client,
  accounts,
}: AccountAccessOptions<T>): ValidatingHandler<T> {
  return async ({ object, oldObject, namespace, userInfo }, ctx) => {
    if (!object || (oldObject && jsonEqual(intentOf(object), intentOf(oldObject)))) return
    const checked = new Set<string>()
    try {
      for (const named of [accounts(object)].flat() as NamedAccount[]) {
        if (!named) continue
        const { name, namespace: home } = typeof named === 'string' ? { namespace, name: named } : named
        if (!home || !name) return ctx.deny(`the service account "${name}" needs a name and a namespace`, { code: 422 })
        const account = { namespace: home, name }
        const key = keyText(account)
        if (!checked.has(key) && !(await mayBorrow(client, userInfo, account, ctx.signal))) {
          const needed = 'that needs the right to impersonate it or to create its tokens'
          return ctx.deny(`"${userInfo.username}" may not use the service account ${key}: ${needed}`)
        }
        checked.add(key)
      }
    } catch (err) {
      ctx.log.error({ err }, 'could not check who may use a service account')
      ctx.deny('could not check who may use the service account; the log of the webhook has the cause', { code: 500 })
    }
  }
}
