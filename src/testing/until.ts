import { inspect } from 'node:util'
import { eventually, type EventuallyOptions } from '../support/eventually.js'

type Falsy = false | 0 | 0n | '' | null | undefined

/**
 * Repeats a function until it gives something truthy, and resolves to that. Unlike `eventually`, it goes on waiting
 * while a `get` finds nothing.
 *
 * @example
 * const secret = await until(() => client.get(Secret, key))
 */
export function until<T>(look: () => T | Promise<T>, options?: EventuallyOptions): Promise<Exclude<T, Falsy>> {
  return eventually(async () => {
    const result = await look()
    if (!result) throw new Error(`the result is ${inspect(result)}`)
    return result
  }, options) as Promise<Exclude<T, Falsy>>
}
