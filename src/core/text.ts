/**
 * RFC 3339 in whole seconds, as the server stores most times.
 *
 * @example
 * await ctx.patchStatus({ startedAt: timestamp(ctx.now().getTime()) })
 */
export function timestamp(now: number): string {
  return new Date(now).toISOString().replace(/\.\d+Z$/, 'Z')
}

export function shorten(message: string, maxBytes: number): string {
  const bytes = Buffer.from(message)
  // Streaming leaves out a character that the cut would split.
  return bytes.length <= maxBytes
    ? message
    : `${new TextDecoder().decode(bytes.subarray(0, maxBytes - 3), { stream: true })}...`
}

/** YAML 1.1, which Kubernetes reads, takes these for line breaks or refuses them. JSON leaves them as they are. */
export const UNPRINTABLE = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g

/** For JSON, and for YAML that has them only in double quotes. */
export function escapeUnprintable(text: string): string {
  return text.replaceAll(UNPRINTABLE, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, '0')}`)
}
