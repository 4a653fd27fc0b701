import { isRecord } from './json.js'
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
