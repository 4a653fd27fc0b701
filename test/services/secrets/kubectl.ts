// Compares our JSONPath with kubectl's, on objects and paths from a seeded generator.
import { execFile } from 'node:child_process'
import { stringifyExactly, TerminalError } from 'kube-deputy'
import { expect } from 'vitest'
import { createRenderer } from '../../../src/services/secrets/jsonpath/render.js'
import { Random } from '../../soak/random.js'

const SEPARATOR = '\u00a7\u00a7'
const PATHS_FOR_AN_OBJECT = 100
/** Each refusal takes a process of its own. */
const REFUSALS_FOR_AN_OBJECT = 5
const KEYS = ['name', 'port', 'tls.crt', 'a-b', 'a/b', 'x_1', 'é', '10', '9', 'constructor', 'a b']
const TEXTS = ['db', 'http', '', 'a b', '<&>', 'ü\u2028', 'say "a"', 'line\nbreak', '10', 'a)b']
const NUMBERS = [0, -3, 80, 5432, 12_345_678, 9_007_199_254_740_993n, 1.5, 0.000_012_5, 1_234_567.5, 1e30]

function generator(seed) {
  const random = new Random(seed, 'jsonpath')
  const below = (count) => random.between(0, count - 1)
  const pick = (items) => items[below(items.length)]
  const some = (make, most) => Array.from({ length: below(most + 1) }, make)
  const scalar = () => pick([pick(TEXTS), pick(TEXTS), pick(NUMBERS), pick([true, false, null])])
  const row = (depth) => ({
    name: pick(TEXTS),
    port: pick([80, 443, 5432]),
    on: pick([true, false]),
    ...(below(2) ? { more: value(depth - 1) } : {}),
  })
  const map = (depth) => Object.fromEntries(some(() => [pick(KEYS), value(depth - 1)], 5))
  const value = (depth) =>
    depth <= 0 ? scalar() : pick([scalar, map, map, () => some(() => row(depth), 4), () => some(scalar, 4)])(depth)

  const escaped = (key) => key.replaceAll(/[. ]/g, String.raw`\$&`)
  const index = () => pick(['', '0', '1', '2', '-1', '-2', '5'])
  const filter = () => {
    const operator = pick(['==', '==', '!=', '<', '>', '<=', '>='])
    const space = pick(['', ' '])
    const [left, right] = pick([
      ['@.name', JSON.stringify(pick(TEXTS))],
      ['@.name', `'${pick(['db', 'http'])}'`],
      ['@.port', pick(['80', '443', '"80"', '@.port'])],
      ['@.on', pick(['true', 'false'])],
      ['@.more', ''],
    ])
    return `[?(${right ? [left, operator, right].join(space) : left})]`
  }
  /** Mostly follows the data, so that most paths find something. Go visits maps in any order, so `.*` is for lists. */
  function path(data, length) {
    if (length === 0) return ''
    if (Array.isArray(data) && below(12)) {
      const step = pick([
        () => `[${pick(['0', '1', '-1', '3'])}]`,
        () => pick(['[*]', '.*', '[0,1]', '[1, 0]']),
        () => `[${index()}:${index()}${pick(['', '', ':2'])}]`,
        filter,
        filter,
      ])()
      return step + path(data[0], length - 1)
    }
    const keys = data && typeof data === 'object' && !Array.isArray(data) ? Object.keys(data) : []
    if (keys.length === 0 && below(6)) return ''
    const key = keys.length > 0 && below(15) ? pick(keys) : pick(KEYS)
    const step = pick([`.${escaped(key)}`, `.${escaped(key)}`, `['${escaped(key)}']`])
    const union = `['${escaped(key)}','${escaped(pick([...keys, 'name']))}']`
    return below(15) ? step + path(keys.includes(key) ? data[key] : undefined, length - 1) : union
  }
  const data = { ...map(3), rows: [row(3), row(2), row(1)], flat: [{ deep: { id: 1 } }, { deep: [{ id: 'two' }] }] }
  const actions = () => {
    const plain = () => [`${pick(['', '', '', '$', ' '])}.data${path(data, 1 + below(5))}`]
    // Over nothing, kubectl still looks for the body's fields and fails, where we print nothing.
    const ranged = () => [
      `range .data.rows${pick(['[*]', '[1:]', '[?(@.port>1)]'])}`,
      path(data.rows[0], 1) || '@',
      '"\\t,"',
      'end',
    ]
    const rare = () => [pick(['.data.flat..id', '.data.flat..deep', '.data.flat..none', '.data.rows[', 'word', 'end'])]
    return pick([plain, plain, plain, plain, plain, plain, plain, plain, ranged, rare])()
  }
  return { object: { apiVersion: 'example.com/v1', kind: 'Sample', metadata: { name: 'a' }, data }, actions }
}

function kubectlPrints(kubectl, object, template): Promise<string | undefined> {
  const args = ['patch', '--local', '-f', '-', '--type=merge', '-p', '{}', '--allow-missing-template-keys=false']
  return new Promise((resolve) => {
    const env = { KUBECONFIG: '/dev/null' }
    const child = execFile(kubectl, [...args, '-o', `jsonpath=${template}`], { env }, (error, stdout) =>
      resolve(error ? undefined : stdout),
    )
    child.stdin.on('error', () => {}).end(stringifyExactly(object))
  })
}

export async function compareWithKubectl(kubectl, count) {
  const totals = { printed: 0, refused: 0 }
  for (let seed = 1; seed <= count / PATHS_FOR_AN_OBJECT; seed++) {
    const { object, actions } = generator(seed)
    const cases = Array.from({ length: PATHS_FOR_AN_OBJECT }, actions).map((parts) => {
      const template = parts.map((part) => `{${part}}`).join('')
      try {
        return { template, ours: createRenderer()(parts.map((part) => `$(${part})`).join(''), object) }
      } catch (error) {
        if (!(error instanceof TerminalError)) throw error
        return { template, ours: undefined }
      }
    })
    const printed = cases.filter(({ ours }) => ours !== undefined)
    const refused = cases.filter(({ ours }) => ours === undefined).slice(0, REFUSALS_FOR_AN_OBJECT)
    const together = await kubectlPrints(kubectl, object, printed.map(({ template }) => template).join(SEPARATOR))
    const agrees = together === printed.map(({ ours }) => ours).join(SEPARATOR)
    for (const { template, ours } of agrees ? refused : [...printed, ...refused])
      expect(ours, `seed ${seed}: ${template}`).toBe(await kubectlPrints(kubectl, object, template))
    totals.printed += printed.length
    totals.refused += refused.length
  }
  return totals
}
