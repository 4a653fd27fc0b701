// What the four generators share.
import { hash } from 'node:crypto'
import { type ReconcileContext, type RunContext } from '../../../index.js'
import { Secret } from '../../../kinds/index.js'
import { goJson } from '../go-json.js'
import type { Generator, Texts } from '../kinds.js'
import {
  checked,
  type Content,
  isControlledBy,
  mapValues,
  SECRET_BYTES,
  toBase64,
  tooLarge,
  withoutValues,
} from '../secret.js'
import { succeeded } from '../status.js'

/** The Secret that a kind makes unless `secretTemplate` says otherwise. */
export interface Defaults {
  readonly type: string
  readonly stringData: Texts
}

/** A digest of the spec that the Secret was made from. */
export const MADE_FROM = 'kube-deputy.dev/spec-digest'
export const NOT_OURS = 'the Secret was not made by this object, and is left as it is'

const digestOf = ({ spec = {} }: Generator): string => hash('sha256', goJson(spec)).slice(0, 32)

export function keysOf({ spec }: Generator, defaults: Defaults): Texts {
  const { stringData = {} } = spec?.secretTemplate ?? {}
  return Object.keys(stringData).length > 0 ? stringData : defaults.stringData
}

/** As in a container's arguments: `$$` is one `$`, and an unknown `$(name)` stays. */
export function expandAll(texts: Texts, variables: Texts): Texts {
  let added = 0
  function replace(token: string, name: string | undefined): string {
    const value = name !== undefined && Object.hasOwn(variables, name) ? variables[name] : undefined
    if ((added += value?.length ?? 0) > SECRET_BYTES) throw tooLarge()
    return token === '$$' ? '$' : (value ?? token)
  }
  return mapValues(texts, (text) => {
    // No variable closes after this point, and looking for one at each `$(` would take quadratic time.
    const end = text.lastIndexOf(')') + 1
    return text.slice(0, end).replaceAll(/\$\$|\$\(([^)]*)\)/g, replace) + text.slice(end).replaceAll('$$', () => '$')
  })
}

export function contentOf(object: Generator, defaults: Defaults, variables: Texts, annotations?: Texts): Content {
  const { metadata, type } = object.spec?.secretTemplate ?? {}
  return checked({
    metadata: {
      labels: { ...object.metadata.labels, ...metadata?.labels },
      annotations: {
        ...object.metadata.annotations,
        ...metadata?.annotations,
        ...annotations,
        [MADE_FROM]: digestOf(object),
      },
    },
    type: type || defaults.type,
    data: mapValues(expandAll(keysOf(object, defaults), variables), toBase64),
  })
}

export function ensureSecret(ctx: RunContext, owner: Generator, make: () => Promise<Content>): Promise<Secret> {
  const { namespace, name } = owner.metadata
  return ctx.ensure(Secret, { namespace, name }, make, { owner }).catch(withoutValues)
}

function noteOn(secret: Secret, object: Generator): string | undefined {
  if (!isControlledBy(secret, object)) return NOT_OURS
  const digest = secret.metadata.annotations?.[MADE_FROM]
  // secretgen-controller recorded no digest.
  if (digest ? digest === digestOf(object) : object.metadata.generation === 1) return undefined
  return `the spec ${digest ? 'has' : 'may have'} changed since the Secret was made, which never replaces it; delete the Secret to get a new one`
}

/** The reconcile of a kind whose Secret is made once. */
export function madeOnce<T extends Generator>(
  defaults: Defaults,
  generate: (object: T, ctx: RunContext) => Texts | Promise<Texts>,
): (object: T, ctx: ReconcileContext<Generator>) => Promise<void> {
  return async (object, ctx) => {
    const secret = await ensureSecret(ctx, object, async () => contentOf(object, defaults, await generate(object, ctx)))
    await ctx.patchStatus(succeeded(object, noteOn(secret, object)))
  }
}
