const MOST_NAMED = 5

/** The first few, on one line. */
export function someOf(items: readonly string[]): string {
  const rest = items.length - MOST_NAMED
  return items.slice(0, MOST_NAMED).join(', ') + (rest > 0 ? ` and ${rest} more` : '')
}
