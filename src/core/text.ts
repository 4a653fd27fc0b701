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
