// A starting API server leaves the groups of its CRDs out of discovery. Only a kind's own path can say that it is absent.
import {
  type Client,
  hasCode,
  isRecord,
  isRefusal,
  type Kind,
  type KubeObject,
  pluralOf,
  UnknownKindError,
} from '../../index.js'

/** Files have no server to ask. */
export type Asker = Partial<Pick<Client, 'request'>>

const GROUP_VERSION = /^[a-z\d][-a-z\d.]*\/[a-z\d]+$/

/** What the kind's own path says. The plural is guessed, so `absent` is certain only for a kind that has a regular one. */
export async function presenceOf(
  asker: Asker,
  { apiVersion, kind }: Kind<KubeObject>,
  namespace: string | undefined,
): Promise<'served' | 'absent' | 'refused'> {
  if (!asker.request || !GROUP_VERSION.test(apiVersion) || !/^\w+$/.test(kind)) return 'absent'
  const scope = namespace && /^[-a-z\d]+$/.test(namespace) ? `/namespaces/${namespace}` : ''
  try {
    // No object has this name, so the reply is small.
    const query = { fieldSelector: 'metadata.name=-' }
    const list = await asker.request({ path: `/apis/${apiVersion}${scope}/${pluralOf(kind)}`, query })
    return isRecord(list) && list.kind === `${kind}List` ? 'served' : 'absent'
  } catch (error) {
    if (hasCode(error, 404)) return 'absent'
    if (isRefusal(error)) return 'refused'
    throw error
  }
}

/** A kind that is not installed has no objects. In a run, its arrival starts another. */
export async function unlessUninstalled<T>(
  read: Promise<T>,
  asker: Asker,
  kind: Kind<KubeObject>,
  namespace: string,
): Promise<T | undefined> {
  try {
    return await read
  } catch (error) {
    if (error instanceof UnknownKindError && (await presenceOf(asker, kind, namespace)) !== 'served') return undefined
    throw error
  }
}
