/**
 * The value under a key, made and stored first if there is none.
 *
 * @example
 * getOrInsert(byNode, pod.spec.nodeName, () => []).push(pod)
 */
export function ensure<K, V>(map: Map<K, V>, key: K, make: () => V): V {
  let value = map.get(key)
  if (value === undefined) map.set(key, (value = make()))
  return value
}

/** Removes a member of the collection under a key, and the collection with its last member. */
export function removeFrom<K, M>(map: Map<K, { delete(member: M): unknown; size: number }>, key: K, member: M): void {
  const members = map.get(key)
  members?.delete(member)
  if (members?.size === 0) map.delete(key)
}
