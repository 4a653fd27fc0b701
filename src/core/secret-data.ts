import { isUtf8 } from 'node:buffer'
import { DeputyError } from './errors.js'
import { isRecord } from './json.js'
import { type ObjectKey, keyText } from './object.js'
import { withValueAt } from './pointer.js'

export function isSecret({ apiVersion, kind }: { readonly apiVersion: string; readonly kind: string }): boolean {
  return apiVersion === 'v1' && kind === 'Secret'
}

/**
 * A Secret as the server stores it, with its `stringData` in its `data`, and `null` as the empty text.
 *
 * @example
 * withSecretData({ stringData: { a: 'b' } }) // { data: { a: 'Yg==' } }
 */
export function withSecretData<T extends object>(secret: T): T {
  const { stringData, data } = secret as { stringData?: unknown; data?: object }
  const empty = Object.entries(data ?? {}).flatMap(([key, value]) => (value === null ? [[key, '']] : []))
  if (!isRecord(stringData) && empty.length === 0) return secret
  // The server says what is wrong with a value that is not text.
  const encoded = Object.entries(stringData ?? {}).flatMap(([key, value]) =>
    value === undefined
      ? []
      : [[key, typeof value === 'string' ? Buffer.from(value).toString('base64') : (value ?? '')]],
  )
  return withValueAt(withValueAt(secret, ['stringData'], undefined), ['data'], {
    ...data,
    ...Object.fromEntries([...empty, ...encoded]),
  })
}

/**
 * One value of a Secret as text, or `undefined` if the Secret or the key is missing. Throws if the value is not UTF-8.
 *
 * @example
 * const token = secretText(await ctx.get(Secret, { namespace, name: 'login' }), 'token')
 */
export function secretText(
  secret: { readonly metadata: ObjectKey; readonly data?: Readonly<Record<string, string>> | undefined } | undefined,
  key: string,
): string | undefined {
  if (!secret?.data || !Object.hasOwn(secret.data, key)) return undefined
  const bytes = Buffer.from(secret.data[key] ?? '', 'base64')
  if (isUtf8(bytes)) return bytes.toString()
  throw new DeputyError(`the key ${JSON.stringify(key)} of the Secret ${keyText(secret.metadata)} is not UTF-8 text`)
}
