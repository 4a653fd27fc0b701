import { hasCode } from './errors.js'

/**
 * Repeats a read and the write that depends on it while the write gets a 409, up to `tries` times in all.
 *
 * @example
 * await retryOnConflict(async () => {
 *   const map = await client.get(ConfigMap, key)
 *   if (map) await client.update(ConfigMap, { ...map, data: { count: `${Number(map.data?.count) + 1}` } })
 * })
 */
export async function retryOnConflict<T>(readAndWrite: () => Promise<T>, tries = 5): Promise<T> {
  for (let tried = 1; ; tried++) {
    try {
      return await readAndWrite()
    } catch (error) {
      if (!hasCode(error, 409) || tried >= tries) throw error
    }
  }
}
