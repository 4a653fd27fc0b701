import { AccountNotFoundError, isRefusal, UnknownKindError, type AccountKey, stringifyExactly } from '../../index.js'
import {
  DISABLE_TEMPLATES_ANNOTATION,
  isTrue,
  IV_ANNOTATION,
  ManagedCluster,
  type Definition,
  type PolicyTemplate,
  type Strings,
} from './api.js'
import { chooseIv, type Cipher } from './encryption.js'
import { buildReplica, type Replica, type Root } from './replica.js'
import type { Compiler } from './templates/compiler.js'
import { type Allowance, FULL, MiB, Usage } from './templates/cost.js'
import {
  annotate,
  markFailed,
  type CompiledDefinition,
  refused,
  type Failure,
  type Rendered,
} from './templates/definition.js'
import { OPEN } from './templates/layout.js'
import { explainFailure, UnavailableError, type Source } from './templates/lookups.js'

/** What a render needs from outside: the service gives it a run's reads, and `deputy render` a cluster or files. */
export interface RenderWorld {
  readonly compile: Compiler
  /** Reads as the account, once it is ready, or else as the default identity. */
  identity(account: AccountKey | undefined): Promise<Source>
  /** The target's labels, read as that identity; `undefined` when there is no such ManagedCluster. */
  clusterLabels(source: Source, account: AccountKey | undefined): Promise<Strings | undefined>
  encryptionKey(): Promise<Uint8Array>
  readonly signal?: AbortSignal | undefined
}

export interface RenderRequest {
  readonly root: Root
  readonly cluster: string
  readonly override: string | undefined
  /** That of the replica that exists now. */
  readonly iv: string | undefined
  /** Default: the documented limits. */
  readonly allowance?: Allowance
}

export interface RenderResult {
  readonly replica: Replica
  /** By position in `policy-templates`. */
  readonly failures: readonly (Failure & { readonly index: number })[]
  /** Set when the account could not be used for a reason that may pass, so that it is worth trying again. */
  readonly retry?: Error | undefined
}

export function templateAccountOf({ namespace, spec }: Pick<Root, 'namespace' | 'spec'>): AccountKey | undefined {
  const name = spec.hubTemplateOptions?.serviceAccountName
  return name ? { namespace, name } : undefined
}

/** By position in `policy-templates`; `undefined` for a definition that is copied as it is. */
export function compileAll(
  root: Pick<Root, 'annotations' | 'spec'>,
  compile: Compiler,
  { compiledBytes }: Allowance = FULL,
): (CompiledDefinition | undefined)[] {
  if (isTrue(root.annotations?.[DISABLE_TEMPLATES_ANNOTATION])) return []
  let bytes = 0
  const tooLarge = (): CompiledDefinition =>
    refused(`the policy's parsed templates have exceeded maximum memory (${compiledBytes / MiB} MiB)`)
  return (root.spec['policy-templates'] ?? []).map(({ objectDefinition }) => {
    if (bytes > compiledBytes) return stringifyExactly(objectDefinition).includes(OPEN) ? tooLarge() : undefined
    const compiled = compile(objectDefinition)
    return (bytes += compiled?.bytes ?? 0) > compiledBytes ? tooLarge() : compiled
  })
}

const failed = (message: string): Rendered => ({ failure: { message, cause: message } })

function accountFailure({ namespace, name }: AccountKey, error: Error): Rendered {
  const subject = `the service account in hubTemplateOptions.serviceAccountName (${namespace}/${name})`
  if (error instanceof AccountNotFoundError) return failed(`${subject} does not exist`)
  return failed(`failed to set up the template resolver for ${subject}: ${error.message}`)
}

async function readLabels(read: Promise<Strings | undefined>, name: string): Promise<Strings | Error> {
  try {
    return (await read) ?? new Error(`the ManagedCluster ${name} does not exist`)
  } catch (cause) {
    const { apiVersion, kind } = ManagedCluster
    const error = explainFailure(cause, { apiVersion, kind, namespace: '', name, selector: '' })
    // Every hub has this kind, so its absence from discovery will pass.
    if (cause instanceof UnknownKindError) throw new UnavailableError(error.message)
    if (error instanceof UnavailableError) throw error
    return error
  }
}

/**
 * The replica that a cluster should have. A definition that fails is left unrendered and marked, and affects another
 * only by using up the allowance. Throws when a read fails for a reason that may pass.
 */
export async function renderReplica(request: RenderRequest, world: RenderWorld): Promise<RenderResult> {
  const { root, cluster, override, allowance = FULL } = request
  const given = root.spec['policy-templates'] ?? []
  const compiled = compileAll(root, world.compile, allowance)
  if (!compiled.some(Boolean)) {
    return { replica: buildReplica(root, { cluster, override, templates: given, iv: undefined }), failures: [] }
  }

  const account = templateAccountOf(root)
  let source: Source | undefined
  let unusable: Error | undefined
  try {
    source = await world.identity(account)
  } catch (error) {
    world.signal?.throwIfAborted()
    unusable = error as Error
  }

  const usage = new Usage(allowance)
  let cipher: Cipher | undefined
  const cipherOnce = async (): Promise<Cipher> =>
    (cipher ??= { key: await world.encryptionKey(), iv: chooseIv(request.iv, root.annotations?.[IV_ANNOTATION]) })
  async function render(definition: CompiledDefinition): Promise<Rendered> {
    if (!source) return accountFailure(account as AccountKey, unusable as Error)
    const clusterLabels = definition.usesClusterLabels
      ? await readLabels(world.clusterLabels(source, account), cluster)
      : undefined
    if (clusterLabels instanceof Error) return failed(`failed to get .ManagedClusterLabels: ${clusterLabels.message}`)
    const scope = { source, cluster, confinedTo: account ? undefined : root.namespace, lists: new Set<string>() }
    return definition.render({ scope, policy: root, clusterLabels, cipher: cipherOnce, signal: world.signal, usage })
  }

  const templates: PolicyTemplate[] = []
  const failures: (Failure & { index: number })[] = []
  for (const [index, template] of given.entries()) {
    const definition = compiled[index]
    let objectDefinition: Definition = template.objectDefinition
    if (definition) {
      const result = await render(definition)
      if ('failure' in result) {
        failures.push({ ...result.failure, index })
        objectDefinition = markFailed(objectDefinition, result.failure)
      } else {
        const { iv } = result
        objectDefinition = iv ? annotate(result.definition, IV_ANNOTATION, iv) : result.definition
      }
    }
    templates.push({ ...template, objectDefinition })
  }
  const replica = buildReplica(root, { cluster, override, templates, iv: cipher?.iv ?? request.iv })
  return { replica, failures, retry: unusable && !isRefusal(unusable) ? unusable : undefined }
}
