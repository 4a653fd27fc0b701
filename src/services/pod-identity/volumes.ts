import type { Volume } from './provider.js'

/** The API server's bound on a projected token. */
export const LONGEST_TOKEN_SECONDS = 2 ** 32
const LONGEST_NAME = 63

export function tokenVolume(
  name: string,
  serviceAccountToken: {
    readonly audience: string | undefined
    readonly expirationSeconds: number
    readonly path: string
  },
  defaultMode?: number,
): Volume {
  return { name, projected: { sources: [{ serviceAccountToken }], defaultMode } }
}

const only = <T>(list: readonly T[] | undefined): T | undefined =>
  Array.isArray(list) && list.length === 1 ? (list[0] as T) : undefined

/** Whether a pod's volume holds what is wanted and nothing else. A token's lifetime may be the pod's own choice. */
export function holdsSame(own: Volume, wanted: Volume): boolean {
  if (wanted.emptyDir) return Boolean(own.emptyDir)
  if (wanted.downwardAPI) {
    const [item, other] = [only(own.downwardAPI?.items), only(wanted.downwardAPI.items)]
    return item?.path === other?.path && item?.fieldRef?.fieldPath === other?.fieldRef?.fieldPath
  }
  const token = only(own.projected?.sources)?.serviceAccountToken
  const other = only(wanted.projected?.sources)?.serviceAccountToken
  return token?.path === other?.path && (token?.audience ?? '') === (other?.audience ?? '')
}

/**
 * The name to use for a volume or a container. It is the usual one unless the pod has given that to something else, such
 * as a Secret that other containers must not see. Then it is the first of `NAME-2`, `NAME-3` and so on that is free or ours.
 */
export function usableName<T>(usual: string, byName: ReadonlyMap<string, T>, isOurs: (own: T) => boolean): string {
  for (let count = 1; ; count++) {
    const suffix = count > 1 ? `-${count}` : ''
    const name = usual.slice(0, LONGEST_NAME - suffix.length) + suffix
    const own = byName.get(name)
    if (own === undefined || isOurs(own)) return name
  }
}

export function cleanPath(path: string): string {
  return path.includes('//') || path.endsWith('/') ? path.replaceAll(/\/+/g, '/').replace(/\/$/, '') : path
}
