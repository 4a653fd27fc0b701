/** The offset at which Go's standard decoder gives up, which skips line breaks and insists on padding. */
function firstBadByte(text: string): number | undefined {
  const stop = text.search(/[^A-Za-z0-9+/\r\n]|$/)
  const pending = text.slice(0, stop).replace(/[\r\n]/g, '').length % 4
  if (stop === text.length) return pending === 0 ? undefined : stop - pending
  if (text[stop] !== '=' || pending < 2) return stop
  const skipBreaks = (from: number): number => from + text.slice(from).search(/[^\r\n]|$/)
  let next = skipBreaks(stop + 1)
  if (pending === 2) {
    if (next === text.length) return next
    if (text[next] !== '=') return next - 1
    next = skipBreaks(next + 1)
  }
  return next < text.length ? next : undefined
}

/** The bytes, or, as Sprig has it, the error's text in their place. */
export function decodeBase64(text: string): Uint8Array | string {
  const bad = firstBadByte(text)
  return bad === undefined ? Buffer.from(text, 'base64') : `illegal base64 data at input byte ${bad}`
}
