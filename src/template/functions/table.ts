import { fail } from '../errors.js'
import type { ParseOptions, TemplateFunction } from '../types.js'
import { encode } from '../values/bytes.js'
import { importFunction } from '../values/host.js'
import { variadic } from '../values/signature.js'
import type { Callable } from '../values/value.js'
import { builtins } from './builtins.js'
import { certificateFunctions } from './certificates.js'
import { cryptoFunctions } from './crypto.js'
import { dateFunctions } from './dates.js'
import { encodingFunctions } from './encoding.js'
import { environmentFunctions } from './environment.js'
import { letterFunctions } from './letters.js'
import { listFunctions } from './lists.js'
import { logicFunctions } from './logic.js'
import { mapFunctions } from './maps.js'
import { numberFunctions } from './numbers.js'
import { pathFunctions } from './paths.js'
import { randomFunctions } from './random.js'
import { regexFunctions } from './regex.js'
import { semverFunctions } from './semver.js'
import { textFunctions } from './text.js'
import { urlFunctions } from './url.js'

export const standardFunctions: ReadonlyMap<string, Callable> = new Map(
  [
    builtins,
    certificateFunctions,
    cryptoFunctions,
    dateFunctions,
    encodingFunctions,
    environmentFunctions,
    letterFunctions,
    listFunctions,
    logicFunctions,
    mapFunctions,
    numberFunctions,
    pathFunctions,
    randomFunctions,
    regexFunctions,
    semverFunctions,
    textFunctions,
    urlFunctions,
  ].flatMap((functions) => Object.entries(functions)),
)

function denied(name: string, reason: string): Callable {
  return variadic([], 'any', () => fail(`use of denylisted template function: function '${encode(name)}' ${reason}`))
}

/** Gives a lookup of the functions that a template with these options may name. */
export function functionTable(options: ParseOptions<never>): (name: string) => Callable | undefined {
  const deny = new Set(options.deny)
  const allow = new Set<string>(options.allow)
  const isRisky = (name: string): boolean => Object.hasOwn(environmentFunctions, name) && !allow.has(name)
  const refusal = (name: string, isStandard: boolean): Callable | undefined => {
    if (isStandard && isRisky(name)) return denied(name, 'is considered a security risk')
    return deny.has(name) ? denied(name, 'is not allowed') : undefined
  }
  const standard = (name: string): Callable | undefined => refusal(name, true) ?? standardFunctions.get(name)
  const define = (name: string, custom: TemplateFunction<never>): Callable => {
    if (!/^[\p{L}_][\p{L}\p{Nd}_]*$/u.test(name))
      throw new TypeError(`function name "${name}" is not a valid identifier`)
    if (typeof custom === 'string') {
      if (standardFunctions.has(custom)) return standard(custom) as Callable
      throw new TypeError(`function "${name}" is an alias of "${custom}", which is not a standard function`)
    }
    if (typeof custom === 'function' || (Array.isArray(custom?.params) && typeof custom.call === 'function')) {
      return importFunction(custom)
    }
    throw new TypeError(`function "${name}" must be a function, a standard function's name, or { params, call }`)
  }
  const custom = new Map(Object.entries(options.functions ?? {}).map(([name, each]) => [name, define(name, each)]))
  return (name) => {
    if (custom.has(name)) return refusal(name, false) ?? custom.get(name)
    return standardFunctions.has(name) ? standard(name) : undefined
  }
}
