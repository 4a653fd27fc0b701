import type { Client } from '../../client/index.js'
import { ConfigError } from '../../core/errors.js'
import { type Kind, type KubeObject, keyText, type ObjectKey } from '../../core/object.js'
import type { Material } from './rotation.js'

const FORMAT_ANNOTATION = 'kube-deputy.dev/certificate-format'
const FORMAT = '1'

export interface StoredSecret extends KubeObject {
  readonly type?: string
  readonly data?: Readonly<Record<string, string>>
}

export const Secret: Kind<StoredSecret> = { apiVersion: 'v1', kind: 'Secret' }

export function materialOf(secret: StoredSecret | undefined): Material {
  const format = secret?.metadata.annotations?.[FORMAT_ANNOTATION]
  if (secret && format !== undefined && format !== FORMAT) {
    const name = keyText(secret.metadata)
    throw new ConfigError(`the Secret ${name} has the unknown format "${format}"; upgrade, or delete the Secret`)
  }
  const text = (key: string): string => Buffer.from(secret?.data?.[key] ?? '', 'base64').toString()
  return {
    cert: text('tls.crt'),
    key: text('tls.key'),
    bundle: text('ca.crt'),
    authorityKey: format ? text('ca.key') : '',
  }
}

/** Fails with 409 if another replica has written since `previous` was read. */
export async function storeMaterial(
  client: Client,
  key: ObjectKey,
  previous: StoredSecret | undefined,
  { cert, key: privateKey, bundle, authorityKey }: Material,
  signal: AbortSignal,
): Promise<void> {
  const files = Object.entries({ 'tls.crt': cert, 'tls.key': privateKey, 'ca.crt': bundle, 'ca.key': authorityKey })
  const data = Object.fromEntries(files.map(([name, text]) => [name, Buffer.from(text).toString('base64')]))
  const annotations = { [FORMAT_ANNOTATION]: FORMAT }
  if (previous) {
    const metadata = { annotations, resourceVersion: previous.metadata.resourceVersion }
    await client.patch(Secret, key, { metadata, data }, { signal })
  } else {
    await client.create(Secret, { metadata: { ...key, annotations }, type: 'kubernetes.io/tls', data }, { signal })
  }
}
