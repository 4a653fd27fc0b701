// The schemas take whatever secretgen-controller's take, so limits are checked when an object is reconciled.
import { buildCrd, type Crd, type Kind, type KubeObject } from '../../index.js'
import type { JSONSchemaProps as Schema } from '../../kinds/index.js'

export type Texts = Readonly<Record<string, string>>

export interface Status {
  readonly observedGeneration?: number | undefined
  readonly friendlyDescription?: string
  readonly conditions?: readonly { readonly type?: string; readonly status?: string; readonly message?: string }[]
  readonly observedSecretResourceVersion?: string
  readonly secret?: { readonly name?: string }
}

export interface Reconciled<Spec = unknown> extends KubeObject {
  readonly spec?: Spec
  readonly status?: Status
}

export interface SecretShape {
  readonly metadata?: { readonly labels?: Texts; readonly annotations?: Texts }
  readonly type?: string
  readonly stringData?: Texts
}

export interface Input {
  readonly name: string
  readonly ref: { readonly apiVersion: string; readonly kind: string; readonly name: string }
}

export interface Requirement {
  readonly key: string
  readonly operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist'
  readonly values?: readonly string[]
}

export type Generator<Spec = object> = Reconciled<Spec & { readonly secretTemplate?: SecretShape }>

export type SecretTemplate = Reconciled<{
  readonly serviceAccountName?: string
  readonly inputResources: readonly Input[]
  readonly template?: SecretShape & { readonly data?: Texts }
}>
export type SecretExport = Reconciled<{
  readonly toNamespace?: string
  readonly toNamespaces?: readonly string[]
  readonly dangerousToNamespacesSelector?: readonly Requirement[]
}>
export type SecretImport = Reconciled<{ readonly fromNamespace?: string }>
export type Password = Generator<{
  readonly length?: number
  readonly digits?: number
  readonly symbols?: number
  readonly uppercaseLetters?: number
  readonly lowercaseLetters?: number
  readonly symbolCharSet?: string
}>
export type Certificate = Generator<{
  readonly isCA?: boolean
  readonly caRef?: { readonly name?: string }
  readonly commonName?: string
  readonly organization?: string
  readonly alternativeNames?: readonly string[]
  readonly extendedKeyUsage?: readonly string[]
  readonly duration?: number
}>

export const PASSWORD_DEFAULTS = { length: 40, symbolCharSet: '!@#$%&*;.:' }

type Fields = Record<string, Schema>
const object = (properties: Fields, required?: string[]): Schema => ({ type: 'object', properties, required })
const list = (items: Schema): Schema => ({ type: 'array', items })
const text: Schema = { type: 'string' }
const texts: Schema = { type: 'object', additionalProperties: text }
const long: Schema = { type: 'integer', format: 'int64' }
const count: Schema = { type: 'integer', default: 0 }
const reference: Schema = { ...object({ name: text }), 'x-kubernetes-map-type': 'atomic' }
const shape = { metadata: object({ labels: texts, annotations: texts }), type: text, stringData: texts }

const SHARING = 'secretgen.carvel.dev/v1alpha1'
const GENERATING = 'secretgen.k14s.io/v1alpha1'

function define<T extends KubeObject>(
  { apiVersion, kind }: Kind<T>,
  description: string,
  spec: Schema,
  moreStatus: Fields = {},
): Kind<T> & { readonly crd: Crd } {
  const conditions = list(object({ type: text, status: text, reason: text, message: text }))
  const status = object({ observedGeneration: long, friendlyDescription: text, conditions, ...moreStatus })
  const fields = { apiVersion: text, kind: text, metadata: { type: 'object' }, spec, status }
  const schema = { ...object(fields, apiVersion === SHARING ? ['spec'] : undefined), description }
  const columns = [
    { name: 'Description', type: 'string', jsonPath: '.status.friendlyDescription' },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  ]
  const names = { singular: kind.toLowerCase(), plural: `${kind.toLowerCase()}s` }
  return { apiVersion, kind, crd: buildCrd({ apiVersion, kind, names, schema, columns }) }
}

function generator<T extends KubeObject>(kind: string, description: string, spec: Fields): Kind<T> & { crd: Crd } {
  return define<T>({ apiVersion: GENERATING, kind }, description, object({ ...spec, secretTemplate: object(shape) }))
}

const ref = object({ apiVersion: text, kind: text, name: text }, ['apiVersion', 'kind', 'name'])
export const SecretTemplate = define<SecretTemplate>(
  { apiVersion: SHARING, kind: 'SecretTemplate' },
  'Keeps a Secret made of values from other objects, which are read as a service account.',
  object(
    {
      serviceAccountName: { ...text, description: 'Reads the inputs. Without it, they can only be Secrets.' },
      inputResources: list(object({ name: text, ref }, ['name', 'ref'])),
      template: { ...object({ ...shape, data: texts }), description: 'In a value, $(.input.field) is a JSONPath.' },
    },
    ['inputResources'],
  ),
  { observedSecretResourceVersion: text, secret: reference },
)

const operator = { ...text, enum: ['In', 'NotIn', 'Exists', 'DoesNotExist'] }
export const SecretExport = define<SecretExport>(
  { apiVersion: SHARING, kind: 'SecretExport' },
  'Offers the Secret of its name to other namespaces.',
  object({
    toNamespace: text,
    toNamespaces: list(text),
    dangerousToNamespacesSelector: list(object({ key: text, operator, values: list(text) }, ['key', 'operator'])),
  }),
  { observedSecretResourceVersion: text },
)

export const SecretImport = define<SecretImport>(
  { apiVersion: SHARING, kind: 'SecretImport' },
  'Keeps a copy of the Secret of its name that another namespace exports.',
  object({ fromNamespace: text }),
)

export const Password = generator<Password>('Password', 'Makes a Secret with a random password, once.', {
  length: { ...count, default: PASSWORD_DEFAULTS.length },
  digits: count,
  symbols: count,
  uppercaseLetters: count,
  lowercaseLetters: count,
  symbolCharSet: { ...text, default: PASSWORD_DEFAULTS.symbolCharSet },
})

export const RSAKey = generator<Generator>('RSAKey', 'Makes a Secret with a pair of RSA keys, once.', {})

export const SSHKey = generator<Generator>('SSHKey', 'Makes a Secret with a pair of SSH keys, once.', {})

export const Certificate = generator<Certificate>('Certificate', 'Keeps a Secret with a current X.509 certificate.', {
  isCA: { type: 'boolean' },
  caRef: { ...reference, description: 'The Secret whose crt.pem and key.pem sign it. Required unless isCA is set.' },
  commonName: text,
  organization: text,
  alternativeNames: list(text),
  extendedKeyUsage: { ...list(text), description: 'server_auth, which is the default, and client_auth.' },
  duration: { ...long, description: 'In days. The default is 365.' },
})

export const crds = [SecretTemplate, SecretExport, SecretImport, Password, RSAKey, SSHKey, Certificate].map(
  ({ crd }) => crd,
)
