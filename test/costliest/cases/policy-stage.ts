import type { Client, KubeObject, UntypedObject } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import type { TestCluster } from 'kube-deputy/testing'
import { APPS_GROUP, PlacementBinding, PlacementRule, POLICY_GROUP } from '../../../src/services/policies/api.js'
import type { Program } from '../../../bench/harness/program.js'

export const EAST = 'east'
export const WEST = 'west'

export interface Stage {
  readonly cluster: TestCluster
  readonly program: Program
}

export const times = <T>(length: number, make: (index: number) => T): T[] =>
  Array.from({ length }, (_, index) => make(index))
/** Each argument is one action. */
export const hub = (...actions: string[]): string => actions.map((action) => `{{hub ${action} hub}}`).join('')

export async function bind(
  client: Client,
  namespace: string,
  names: readonly string[],
  clusters = [EAST],
): Promise<void> {
  const metadata = { namespace, name: 'east' }
  await client.create(PlacementRule, { metadata })
  const status = { decisions: clusters.map((clusterName) => ({ clusterName })) }
  await client.patch(PlacementRule, metadata, { status }, { subresource: 'status' })
  await client.create(PlacementBinding, {
    metadata,
    placementRef: { apiGroup: APPS_GROUP, kind: 'PlacementRule', name: 'east' },
    subjects: names.map((name) => ({ apiGroup: POLICY_GROUP, kind: 'Policy', name })),
  })
}

export function specOf(data: readonly object[], asAccount = false): object {
  const templates = data.map((each) => ({ objectDefinition: { ...ConfigMap, metadata: { name: 'out' }, data: each } }))
  const hubTemplateOptions = asAccount ? { serviceAccountName: 'reader' } : undefined
  return { disabled: false, hubTemplateOptions, 'policy-templates': templates }
}

/** The cause in a replica's last failed definition, or `rendered`. */
export function outcomeOf(replica: KubeObject & { readonly spec?: unknown }): string {
  const { 'policy-templates': templates } = replica.spec as {
    'policy-templates': { objectDefinition: UntypedObject }[]
  }
  const errors = templates.flatMap(
    ({ objectDefinition }) => objectDefinition.metadata.annotations?.[`${POLICY_GROUP}/hub-templates-error`] ?? [],
  )
  return errors.at(-1)?.split(': ').at(-1) ?? 'rendered'
}
