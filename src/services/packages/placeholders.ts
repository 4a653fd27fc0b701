import { hasCode, type KubeObject, type RunContext } from '../../index.js'
import { Secret } from '../../kinds/index.js'
import { DOCKER_CONFIG_KEY } from './registry/login.js'
import type { FetchEntry } from './schemas.js'

/**
 * Gives each image and bundle without a login the Secret `<owner>-fetch-<index>`. It is created empty, for
 * secretgen-controller to fill, and never written again.
 */
export function withPlaceholders(
  entries: readonly FetchEntry[],
  owner: KubeObject,
  ctx: RunContext,
): Promise<FetchEntry[]> {
  return usingPlaceholders(entries, owner.metadata.name, (name) => ensurePlaceholder(name, owner, ctx).then(() => true))
}

/** Uses those of the Secrets that exist. */
export async function usingPlaceholders(
  entries: readonly FetchEntry[],
  owner: string,
  exists: (name: string) => Promise<boolean>,
): Promise<FetchEntry[]> {
  const result = [...entries]
  for (const [index, entry] of entries.entries()) {
    const kind = entry.image ? 'image' : 'imgpkgBundle'
    const name = `${owner}-fetch-${index}`
    if (entry[kind] && !entry[kind].secretRef && (await exists(name))) {
      result[index] = { ...entry, [kind]: { ...entry[kind], secretRef: { name } } }
    }
  }
  return result
}

async function ensurePlaceholder(name: string, owner: KubeObject, ctx: RunContext): Promise<void> {
  const { apiVersion, kind, metadata } = owner
  const key = { namespace: metadata.namespace, name }
  if (await ctx.get(Secret, key)) return
  try {
    await ctx.create(Secret, {
      metadata: {
        ...key,
        annotations: { 'secretgen.carvel.dev/image-pull-secret': '' },
        // Not as the controlling owner: an install and a repository of one name share the Secret.
        ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }],
      },
      type: 'kubernetes.io/dockerconfigjson',
      data: { [DOCKER_CONFIG_KEY]: Buffer.from('{"auths":{}}').toString('base64') },
    })
  } catch (error) {
    if (!hasCode(error, 409)) throw error
  }
}
