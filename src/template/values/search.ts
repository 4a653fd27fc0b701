/** V8's search takes the product of both lengths, at worst, for a longer needle. */
const longestNativeNeedle = 200

/** `indexOf` for one needle, in linear time whatever the needle is (Knuth, Morris and Pratt). */
export function searcher(needle: string): (text: string, from: number) => number {
  if (needle.length <= longestNativeNeedle) return (text, from) => text.indexOf(needle, from)
  const borders = new Int32Array(needle.length)
  const extend = (matched: number, code: number): number => {
    while (matched > 0 && needle.charCodeAt(matched) !== code) matched = borders[matched - 1] as number
    return needle.charCodeAt(matched) === code ? matched + 1 : 0
  }
  for (let at = 1; at < needle.length; at++) borders[at] = extend(borders[at - 1] as number, needle.charCodeAt(at))
  return (text, from) => {
    for (let at = from, matched = 0; at < text.length; at++) {
      matched = extend(matched, text.charCodeAt(at))
      if (matched === needle.length) return at + 1 - matched
    }
    return -1
  }
}
