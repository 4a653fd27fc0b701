const MOST_NAMED = 5

/** The first few, on one line. */
export function someOf(items: readonly string[], most = MOST_NAMED): string {
  const rest = items.length - most
  return items.slice(0, most).join(', ') + (rest > 0 ? ` and ${rest} more` : '')
}
