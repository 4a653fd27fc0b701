// The functions that reach outside the template. They are denied unless the caller allows them by name.
import { randomInt } from 'node:crypto'
import { lookup } from 'node:dns/promises'
import { checkBytes, spend } from '../budget.js'
import { decode, encode } from '../values/bytes.js'
import { type Functions, fn } from '../values/signature.js'

function variable(name: string): string {
  const key = decode(name)
  return Object.hasOwn(process.env, key) ? encode(process.env[key] ?? '') : ''
}

/** `$NAME`, `${NAME}` and the shell's one-character names. An unclosed or empty `${` is dropped. */
function expand(text: string): string {
  let size = 0
  return text.replace(/\$(?:\{([^}]{0,1024})\}|\{|([*#$@!?\d-]|\w+))/g, (_, braced?: string, bare?: string) => {
    const value = variable(braced ?? bare ?? '')
    spend(8)
    checkBytes((size += value.length))
    return value
  })
}

export const environmentFunctions: Functions = {
  env: fn(['string'], variable),
  expandenv: fn(['string'], expand),
  getHostByName: fn(['string'], async (name) => {
    spend(10_000)
    const found = await lookup(decode(name), { all: true })
    return found[randomInt(found.length)]?.address
  }),
}
