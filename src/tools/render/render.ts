import { keyText } from '../../core/object.js'
import { type Dialect, type Policy, createCompiler } from '../../services/policies/index.js'
import { readManifests } from '../../support/manifests/index.js'
import { checked } from './check.js'
import { describeFailure } from './locate.js'
import { fileLookups, hubLookups, type HubOptions } from './lookups.js'
import { preview, type Preview } from './preview.js'
import { policiesIn } from './select.js'

export interface RenderOptions extends HubOptions, Dialect {
  /** Files or directories with policies, or `-` for standard input. */
  readonly files: readonly string[]
  readonly cluster: string
  /** If given, even empty, objects are looked up in these files and in `files`, and no hub is asked. */
  readonly objects?: readonly string[] | undefined
  /** Only the policy of this name. */
  readonly policy?: string | undefined
  readonly showSecrets?: boolean | undefined
}

export interface RenderedReplica extends Preview {
  readonly title: string
}

export interface Rendering {
  readonly replicas: readonly RenderedReplica[]
  /** One for each template that failed, with its place in its file. */
  readonly errors: readonly string[]
}

/** The replica of each policy that a cluster would get. */
export async function renderPolicies(options: RenderOptions): Promise<Rendering> {
  const { files, cluster, objects, showSecrets = false } = options
  const manifests = await readManifests(files)
  const policies = policiesIn(manifests, files, options.policy).map((manifest) => ({
    manifest,
    given: checked(manifest),
  }))
  const compile = createCompiler(options)
  const lookups = objects
    ? fileLookups([...manifests, ...(await readManifests(objects))], options)
    : hubLookups(options)

  const replicas: RenderedReplica[] = []
  const errors: string[] = []
  try {
    for (const { manifest, given } of policies) {
      const namespace = given.metadata.namespace || lookups.namespace
      const policy = { ...given, metadata: { ...given.metadata, namespace } } as unknown as Policy
      const result = await preview(policy, lookups.backendFor(namespace), { cluster, compile, showSecrets })
      replicas.push({ ...result, title: `Policy ${keyText(policy.metadata)} for cluster ${cluster}` })
      errors.push(...result.failures.map((failure) => describeFailure(manifest, failure)))
    }
  } finally {
    await lookups.close()
  }
  return { replicas, errors }
}
