import type { PodSpec } from '../../kinds/index.js'
import type { TokenLayout } from './settings.js'

export type Volume = NonNullable<PodSpec['volumes']>[number]

export interface TokenVolume {
  readonly name: string
  readonly exists: boolean
}

const LONGEST_NAME = 63

/** Whether a volume holds the token and nothing else. Its lifetime may be the pod's own choice. */
function isToken({ projected }: Volume, { fileName }: TokenLayout, audience: string): boolean {
  const sources = projected?.sources
  const token = Array.isArray(sources) && sources.length === 1 ? sources[0]?.serviceAccountToken : undefined
  return token?.path === fileName && (token.audience ?? '') === audience
}

/**
 * The volume to mount. It has the usual name unless the pod has given that to something else, such as a Secret that
 * other containers must not see. Then it is the first of `NAME-2`, `NAME-3` and so on that is free or is the token.
 */
export function tokenVolumeOf(
  volumes: readonly Volume[] | undefined,
  layout: TokenLayout,
  audience: string,
): TokenVolume {
  const byName = new Map(volumes?.map((volume) => [volume.name, volume]))
  for (let n = 1; ; n++) {
    const suffix = n > 1 ? `-${n}` : ''
    const name = layout.volumeName.slice(0, LONGEST_NAME - suffix.length) + suffix
    const volume = byName.get(name)
    if (!volume || isToken(volume, layout, audience)) return { name, exists: volume !== undefined }
  }
}
