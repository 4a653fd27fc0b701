import { ConfigError } from '../../core/errors.js'
import { type Kind, type KubeObject, isBuiltIn, splitApiVersion } from '../../core/object.js'
import type { Resource } from '../../resource/types.js'
import { pluralOf } from '../../support/crd.js'
import { completeWebhook, kindOf } from '../certificates/registration.js'
import type { WebhookDefinition, WebhookRule } from '../certificates/types.js'
import type { AdmissionRoute, ConfigurationOptions, WebhookConfiguration } from './types.js'

type Type = 'mutating' | 'validating'
type Route = AdmissionRoute<KubeObject>

const TYPES = ['mutating', 'validating'] as const

/** Only where it is certain: a rule with a wrong plural matches nothing, and so admits everything. */
function resourceOf(kind: Kind<KubeObject>): string | undefined {
  const { crd } = kind as Partial<Resource<KubeObject>>
  if (crd) return crd.spec.names.plural
  if (!isBuiltIn(kind)) return undefined
  return kind.kind === 'Endpoints' ? 'endpoints' : pluralOf(kind.kind)
}

function ruleOf({ path, kind, operations = ['CREATE', 'UPDATE'], resources }: Route): WebhookRule {
  if (!kind) throw new ConfigError(`the route ${path} cannot be registered: give it a kind, or rules`)
  const { group, version } = splitApiVersion(kind.apiVersion)
  const named = resources ?? [resourceOf(kind) ?? []].flat()
  if (named.length === 0)
    throw new ConfigError(`the route ${path} cannot be registered: give the plural of ${kind.kind} in its resources`)
  return { operations, apiGroups: [group], apiVersions: [version], resources: named }
}

function definitionOf(route: Route): WebhookDefinition {
  const { kind: _kind, operations: _operations, resources: _resources, ...own } = route
  const rules = route.rules ?? [ruleOf(route)]
  const words = route.path.toLowerCase().match(/[a-z\d]+/g) ?? ['root']
  return { name: `${words.join('-')}.webhook.kube-deputy.dev`, failurePolicy: 'Fail', ...own, rules }
}

/** A server's routes, as the API server must be told of them. */
export class Routes {
  private readonly routes: Record<Type, Route[]> = { mutating: [], validating: [] }

  add(type: Type, route: Route): void {
    this.routes[type].push(route)
  }

  definitions(type: Type): WebhookDefinition[] {
    const definitions = this.routes[type].map(definitionOf)
    const twin = definitions.find(({ name }, at) => definitions.findIndex((other) => other.name === name) < at)
    if (twin) throw new ConfigError(`two routes would be registered as ${twin.name}: give ${twin.path} a name`)
    return definitions
  }

  configurations({ name, service }: ConfigurationOptions): WebhookConfiguration[] {
    return TYPES.flatMap((type) => {
      const webhooks = this.definitions(type).map((definition) => completeWebhook(definition, { service }, 0, ''))
      const configuration = { ...kindOf({ type, name }), metadata: { name }, webhooks }
      return webhooks.length ? (configuration as unknown as WebhookConfiguration) : []
    })
  }
}
