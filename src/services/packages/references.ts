import { PackageError } from './errors.js'
import type { AppSpec, InlineSource } from './schemas.js'

export interface Reference {
  readonly kind: 'Secret' | 'ConfigMap'
  readonly name: string
  /** Default: every key. */
  readonly key?: string | undefined
}

/** The keys of a Secret or ConfigMap, in sorted order. */
export type Data = ReadonlyMap<string, Buffer>

type Texts = Readonly<Record<string, string>> | undefined

export function toData(plain: Texts, base64: Texts): Data {
  const decode = (texts: Texts, encoding: BufferEncoding): [string, Buffer][] =>
    Object.entries(texts ?? {}).map(([key, text]) => [key, Buffer.from(text, encoding)])
  return new Map([...decode(plain, 'utf8'), ...decode(base64, 'base64')].sort(([a], [b]) => (a < b ? -1 : 1)))
}

/** Gives the contents of something that `referencesOf` found, or throws if it or its key does not exist. */
export type Lookup = (reference: Reference) => Data

interface Referrer {
  readonly secretRef?: Omit<Reference, 'kind'> | undefined
  readonly configMapRef?: Omit<Reference, 'kind'> | undefined
}

export function referenceIn({ secretRef, configMapRef }: Referrer): Reference | undefined {
  if (secretRef && configMapRef) throw new PackageError('an entry has both secretRef and configMapRef; use two entries')
  if (secretRef) return { kind: 'Secret', name: secretRef.name, key: secretRef.key }
  return configMapRef && { kind: 'ConfigMap', name: configMapRef.name, key: configMapRef.key }
}

/** Every Secret and ConfigMap that fetching and templating read. */
export function referencesOf({ fetch = [], template = [] }: AppSpec): Reference[] {
  const inlined = (inline: InlineSource | undefined): readonly Referrer[] => inline?.pathsFrom ?? []
  const referrers: (Referrer | undefined)[] = [
    ...fetch.flatMap(({ inline, http, git, image, imgpkgBundle, helmChart }) => [
      ...inlined(inline),
      http ?? git ?? image ?? imgpkgBundle ?? helmChart?.repository,
    ]),
    ...template.flatMap(({ ytt, helmTemplate, cue, sops }) => [
      ...inlined(ytt?.inline),
      ...((ytt ?? helmTemplate ?? cue)?.valuesFrom ?? []),
      ...[sops?.age, sops?.pgp].map((keys) => ({ secretRef: keys?.privateKeysSecretRef })),
    ]),
  ]
  return referrers.flatMap((referrer) => (referrer && referenceIn(referrer)) ?? [])
}

export function credentialsOf({ secretRef }: Referrer, lookup: Lookup): Data | undefined {
  return secretRef && lookup({ kind: 'Secret', name: secretRef.name })
}

export function loginIn(secret: Data): { username: string; password: string } {
  // A Secret made from a file usually ends in a line break, which no login does.
  const [username, password] = ['username', 'password'].map((key) =>
    secret
      .get(key)
      ?.toString()
      .replace(/\r?\n$/, ''),
  )
  if (username === undefined || password === undefined) {
    throw new PackageError('the Secret in secretRef needs the keys "username" and "password"')
  }
  return { username, password }
}

export function basicAuthorization(secret: Data): string {
  const { username, password } = loginIn(secret)
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`
}
