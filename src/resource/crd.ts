import { ConfigError } from '../core/errors.js'
import type { CustomResourceDefinitionVersion } from '../kinds/index.js'
import {
  buildCrd,
  buildVersion,
  type Crd,
  NO_CONVERTER,
  OBJECT_FIELDS,
  pluralOf,
  type VersionParts,
} from '../support/crd.js'
import { fieldAt, toColumns } from './columns.js'
import { toStructural } from './structural.js'
import type { ResourceOptions, VersionOptions } from './types.js'
import { refuse, type Structural, validate, type ZodSchema } from './zod-shape.js'

const LABEL = /^[a-z]([-a-z\d]{0,61}[a-z\d])?$/
const DOMAIN = /^[a-z\d]([-a-z\d]*[a-z\d])?(\.[a-z\d]([-a-z\d]*[a-z\d])?)+$/

const CONDITIONS: Structural = {
  type: 'array',
  description: 'The latest observations of the state of this object.',
  'x-kubernetes-list-type': 'map',
  'x-kubernetes-list-map-keys': ['type'],
  items: {
    type: 'object',
    required: ['type', 'status', 'reason', 'message', 'lastTransitionTime'],
    properties: {
      type: { type: 'string', minLength: 1, maxLength: 316 },
      status: { type: 'string', enum: ['True', 'False', 'Unknown'] },
      reason: { type: 'string', minLength: 1, maxLength: 1024 },
      message: { type: 'string', maxLength: 32_768 },
      lastTransitionTime: { type: 'string', format: 'date-time' },
      observedGeneration: { type: 'integer', format: 'int64', minimum: 0 },
    },
  },
}

function expectName(option: string, value: unknown, pattern: RegExp, example: string): void {
  if (typeof value === 'string' && pattern.test(value)) return
  throw new ConfigError(`${JSON.stringify(value)} is not a valid ${option}; write it like "${example}"`)
}

export function toCrd(options: ResourceOptions): Crd {
  const { group, version, kind, scope = 'Namespaced', shortNames, categories } = options
  expectName('kind', kind, /^[A-Z][A-Za-z\d]{0,58}$/, 'Mirror')
  const { plural = pluralOf(kind) } = options
  expectName('group', group, DOMAIN, 'example.com')
  expectName('version', version, LABEL, 'v1alpha1')
  expectName('scope', scope, /^(Namespaced|Cluster)$/, 'Cluster')
  expectName('plural', plural, LABEL, 'mirrors')
  for (const name of shortNames ?? []) expectName('short name', name, LABEL, 'mir')
  for (const name of categories ?? []) expectName('category', name, LABEL, 'all')

  const olderVersions = Object.keys(options.olderVersions ?? {}).map((name) => olderVersion(name, options))
  // The null clears a URL that a registration has set, beside which the server would refuse a Service.
  const { conversionWebhook: clientConfig = { service: NO_CONVERTER, url: null as never } } = options
  const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } }
  return buildCrd({
    apiVersion: `${group}/${version}`,
    kind,
    scope,
    metadata: { labels: options.labels, annotations: options.annotations },
    names: { singular: kind.toLowerCase(), plural, shortNames, categories },
    ...versionParts(options),
    ...(olderVersions.length > 0 && { olderVersions, conversion }),
  })
}

type OneVersion = VersionOptions & Pick<ResourceOptions, 'spec' | 'status' | 'conditions' | 'description'>

function versionParts(options: OneVersion): VersionParts {
  const { printerColumns, selectableFields, scale } = options
  const schema = rootSchema(options)
  for (const path of selectableFields ?? []) {
    if (!['string', 'integer', 'boolean'].includes(fieldAt(schema, path)?.type ?? '')) {
      throw new ConfigError(`the selectable field ${path} must be a string, integer or boolean in spec or status`)
    }
  }
  return {
    schema,
    columns: printerColumns && toColumns(schema, printerColumns),
    selectableFields,
    scale: scale && toScale(schema, scale),
  }
}

function toScale(root: Structural, scale: NonNullable<VersionOptions['scale']>): VersionParts['scale'] {
  const checked = (option: string, path: string, type: string, ...sections: string[]): string => {
    const isPlaced = sections.some((name) => path?.startsWith(`.${name}.`))
    if (isPlaced && (fieldAt(root, path)?.type ?? type) === type) return path
    throw new ConfigError(`scale.${option} must be the path of a field of type ${type} in ${sections.join(' or ')}`)
  }
  return {
    specReplicasPath: checked('replicas', scale.replicas, 'integer', 'spec'),
    statusReplicasPath: checked('statusReplicas', scale.statusReplicas, 'integer', 'status'),
    labelSelectorPath: scale.selector && checked('selector', scale.selector, 'string', 'spec', 'status'),
  }
}

function olderVersion(name: string, stored: ResourceOptions): CustomResourceDefinitionVersion {
  const { conditions, description, olderVersions = {} } = stored
  const { status = stored.status, deprecated, served = true, up, down, ...own } = olderVersions[name]!
  expectName('version', name, LABEL, 'v1alpha1')
  try {
    if (name === stored.version) throw new ConfigError('this is the stored version; remove it from here')
    if (typeof up !== 'function' || typeof down !== 'function') throw new ConfigError('give both up and down')
    return {
      ...buildVersion(name, versionParts({ ...own, status, conditions, description })),
      served,
      ...(deprecated && { deprecated: true }),
      ...(deprecated && deprecated !== true && { deprecationWarning: deprecated }),
    }
  } catch (error) {
    throw error instanceof ConfigError ? new ConfigError(`olderVersions.${name}: ${error.message}`) : error
  }
}

function section(schema: ZodSchema, path: string): Structural {
  const structural = toStructural(schema, path)
  if (structural.type !== 'object' || structural.nullable) refuse(path, 'anything but an object here', 'use z.object()')
  return structural
}

function rootSchema(options: OneVersion): Structural {
  let spec = section(options.spec, 'spec')
  // The server checks a default against the rules, which an empty spec might fail.
  const mayBeLeftOut = !validate(options.spec, {}).issues && !spec['x-kubernetes-validations']
  if (mayBeLeftOut) spec = { default: {}, ...spec }

  let status = options.status && section(options.status, 'status')
  if (options.conditions) {
    if (status?.properties?.conditions)
      throw new ConfigError('status.conditions is declared twice; drop it, or the conditions option')
    if (status?.additionalProperties) refuse('status', 'conditions inside a record', 'use z.object()')
    // A condition can be written before any other field is known, so none is required.
    const { required: _, ...fields } = status ?? {}
    status = { type: 'object', ...fields, properties: { ...status?.properties, conditions: CONDITIONS } }
  }
  return {
    type: 'object',
    description: options.description,
    required: spec.default === undefined ? ['spec'] : undefined,
    properties: { ...OBJECT_FIELDS, spec, ...(status && { status }) },
    'x-kubernetes-validations': options.validations,
  }
}
