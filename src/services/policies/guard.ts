import { isDeepStrictEqual } from 'node:util'
import {
  requireAccountAccess,
  UnknownKindError,
  type Client,
  type Kind,
  type Reviewed,
  type ValidatingHandler,
} from '../../index.js'
import { SubjectAccessReview } from '../../kinds/index.js'
import { ROOT_LABEL, TRIGGER_ANNOTATION, type Policy } from './api.js'
import { templateAccountOf, compileAll } from './render.js'
import type { Compiler } from './templates/compiler.js'
import type { CompiledDefinition } from './templates/definition.js'

const ANY: Kind = { apiVersion: '*/*', kind: '*' }
const LITERAL_LOOKUP = /(?<![\p{L}\p{N}_.$])lookup\s+"([\w./-]+)"\s+"(\w+)"/gu
const KIND_READ_BY = new Map([
  ['fromSecret', 'Secret'],
  ['copySecretData', 'Secret'],
  ['fromConfigMap', 'ConfigMap'],
  ['copyConfigMapData', 'ConfigMap'],
])

/** The kinds that a definition may read. A `lookup` whose kind is computed may read any. */
export function kindsRead({ actions }: CompiledDefinition): Kind[] {
  return actions.flatMap(({ functions, text }) => {
    const fixed = functions.flatMap((name) => KIND_READ_BY.get(name) ?? []).map((kind) => ({ apiVersion: 'v1', kind }))
    const lookups = functions.filter((name) => name === 'lookup').length
    if (lookups === 0) return fixed
    // Text inside a string literal must not pass for a call.
    const masked = text.replace(/"(?:[^"\\]|\\.)*"|`[^`]*`|'(?:[^'\\]|\\.)*'/g, (literal) =>
      /^"[\w./-]*"$/.test(literal) ? literal : '""',
    )
    const literal = [...masked.matchAll(LITERAL_LOOKUP)].map(([, apiVersion = '', kind = '']) => ({ apiVersion, kind }))
    return [...fixed, ...(literal.length === lookups ? literal : [ANY])]
  })
}

/** Key rotation sets the trigger, as the service itself. */
function withoutTrigger<T extends Reviewed<Policy>>(policy: T): T {
  const annotations = { ...policy.metadata.annotations, [TRIGGER_ANNOTATION]: '' }
  return { ...policy, metadata: { ...policy.metadata, annotations } }
}

const steering = ({ metadata, spec }: Reviewed<Policy>): unknown => [metadata.labels, metadata.annotations, spec]

/** The RBAC resource of a kind, or `undefined` for one that the default identity is refused or gives to all. */
async function resourceOf(client: Client, kind: Kind): Promise<{ group: string; resource: string } | undefined> {
  const group = kind.apiVersion.slice(0, Math.max(kind.apiVersion.indexOf('/'), 0))
  if (kind === ANY) return { group, resource: '*' }
  try {
    const { namespaced, plural } = await client.resource(kind)
    return namespaced ? { group, resource: plural } : undefined
  } catch (error) {
    // Its CRD may come later, under any name.
    if (error instanceof UnknownKindError) return { group, resource: '*' }
    throw error
  }
}

/**
 * Admits a root policy only if its author could do by hand what its templates will: act as its account, or, without
 * one, read the kinds that they read in the policy's namespace.
 */
export function authorGuard(client: Client, compile: Compiler): ValidatingHandler<Policy> {
  const mayBorrow = requireAccountAccess<Policy>({
    client,
    accounts: ({ spec }) => spec.hubTemplateOptions?.serviceAccountName,
  })

  return async (request, ctx) => {
    const { namespace = '', userInfo } = request
    // A replica is never rendered, and taking its label away is an update.
    if (!request.object || request.object.metadata.labels?.[ROOT_LABEL] !== undefined) return
    const object = withoutTrigger(request.object)
    if (request.oldObject && isDeepStrictEqual(steering(object), steering(withoutTrigger(request.oldObject)))) return
    if (templateAccountOf({ namespace, spec: object.spec })) return mayBorrow(request, ctx)

    const definitions = compileAll({ annotations: object.metadata.annotations, spec: object.spec }, compile)
    const kinds = definitions.flatMap((definition) => (definition ? kindsRead(definition) : []))
    const { username: user, uid, groups, extra } = userInfo
    async function may(verb: string, resource: { group: string; resource: string }): Promise<boolean> {
      const spec = { user, uid, groups, extra, resourceAttributes: { ...resource, verb, namespace } }
      return (await client.create(SubjectAccessReview, { spec }, { signal: ctx.signal })).status?.allowed === true
    }
    /** As with the built-in `edit` role. Such an author has the namespace's Secrets and all its accounts already. */
    const editsNamespace = async (): Promise<boolean> =>
      (await may('list', { group: '', resource: 'secrets' })) &&
      may('impersonate', { group: '', resource: 'serviceaccounts' })

    try {
      for (const kind of new Map(kinds.map((each) => [`${each.apiVersion} ${each.kind}`, each])).values()) {
        const resource = await resourceOf(client, kind)
        if (!resource || (await may('list', resource))) continue
        if (await editsNamespace()) return
        const what = resource.resource === '*' ? 'every resource' : resource.resource
        return ctx.deny(
          `"${user}" may not list ${what} in the namespace ${namespace}, which the policy's hub templates could read; ` +
            'ask for that right, or set spec.hubTemplateOptions.serviceAccountName',
        )
      }
    } catch (err) {
      ctx.log.error({ err }, 'could not check what the author of a policy may read')
      ctx.deny('could not check what the author may read; the log of the webhook has the cause', { code: 500 })
    }
  }
}
