const QUANTITY = /^([+-]?(?:\d+\.?\d*|\.\d+))(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d+))?$/
const DECIMAL_PREFIXES = 'num kMGTPE'

/**
 * A Kubernetes quantity such as `500m` or `1Gi`, as exactly as a `number` holds it. `NaN` if it is none.
 *
 * @example
 * parseQuantity('500m') // 0.5
 */
export function parseQuantity(quantity: unknown): number {
  if (typeof quantity === 'number') return quantity
  const [, digits, binary, decimal, exponent = 0] = (typeof quantity === 'string' && QUANTITY.exec(quantity)) || []
  if (binary) return Number(digits) * 1024 ** ('KMGTPE'.indexOf(binary) + 1)
  return Number(`${digits}e${decimal ? 3 * (DECIMAL_PREFIXES.indexOf(decimal) - 3) : exponent}`)
}
