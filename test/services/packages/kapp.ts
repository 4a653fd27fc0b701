import { createHash } from 'node:crypto'
import type { Client } from 'kube-deputy'
import { ConfigMap, CustomResourceDefinition } from 'kube-deputy/kinds'

// Leaves a cluster as kapp would: its labels, annotations, field manager, record and history. It is not kapp.

export const KAPP_LABEL = 'kapp.k14s.io/app'

export async function deployAsKapp(
  client: Client,
  namespace: string,
  manifests: any[],
  { record = 'shop.app', labelKey = KAPP_LABEL, labelValue = String(process.hrtime.bigint()) } = {},
) {
  const groupOf = ({ apiVersion }: any) => apiVersion.split('/').at(-2) ?? ''
  for (const manifest of manifests) {
    const object = structuredClone(manifest)
    const { metadata, spec, kind } = object
    const key = [namespace, groupOf(object), kind, metadata.name].join('/')
    const association = `v1.${createHash('md5').update(key).digest('hex')}`
    for (const part of [object, spec?.template, ...(spec?.volumeClaimTemplates ?? [])].filter(Boolean)) {
      part.metadata ??= {}
      part.metadata.labels = {
        ...part.metadata.labels,
        [labelKey]: labelValue,
        'kapp.k14s.io/association': association,
      }
    }
    const selector = kind === 'Service' ? spec.selector : spec?.selector?.matchLabels
    if (selector) selector[labelKey] = labelValue
    metadata.namespace = namespace
    metadata.annotations = {
      ...metadata.annotations,
      'kapp.k14s.io/original': JSON.stringify(object),
      'kapp.k14s.io/original-diff-md5': '0'.repeat(32),
      'kapp.k14s.io/identity': `v1;${key};${object.apiVersion}`,
    }
    await client.create(manifest, object, { fieldManager: 'kapp' })
  }
  const spec = JSON.stringify({
    labelKey,
    labelValue,
    lastChangeName: `${record}-change-x7k2p`,
    lastChange: { successful: true, namespaces: [namespace] },
    usedGKs: manifests.map((manifest) => ({ Group: groupOf(manifest), Kind: manifest.kind })),
  })
  for (const [name, label] of [
    [record, 'is-app'],
    [`${record}-change-x7k2p`, 'is-app-change'],
  ]) {
    await client.create(ConfigMap, {
      metadata: { namespace, name, labels: { [`kapp.k14s.io/${label}`]: '' } },
      data: { spec },
    })
  }
  return { [labelKey]: labelValue }
}

export const annotated = (annotations: Record<string, string>) => ({
  annotations: Object.fromEntries(Object.entries(annotations).map(([key, value]) => [`kapp.k14s.io/${key}`, value])),
})

export const object = (kind: { apiVersion: string; kind: string }, name: string, fields = {}, metadata = {}): any => ({
  apiVersion: kind.apiVersion,
  kind: kind.kind,
  metadata: { name, ...metadata },
  ...fields,
})

export const workload = (container = {}, podSpec = {}, more = {}) => ({
  spec: {
    selector: { matchLabels: { app: 'web' } },
    template: {
      metadata: { labels: { app: 'web' } },
      spec: { containers: [{ name: 'main', image: 'example.com/web', ...container }], ...podSpec },
    },
    ...more,
  },
})

export const definitionOf = ({ apiVersion, kind }: { apiVersion: string; kind: string }, more: any = {}) => {
  const [group, name] = apiVersion.split('/')
  const { plural = `${kind.toLowerCase()}s`, scope = 'Namespaced', schema = OPEN } = more
  const versions = [{ name, served: true, storage: true, schema: { openAPIV3Schema: { type: 'object', ...schema } } }]
  return object(CustomResourceDefinition, `${plural}.${group}`, {
    spec: { group, scope, names: { kind, plural }, versions },
  })
}

const OPEN = { 'x-kubernetes-preserve-unknown-fields': true }

export const claimSpec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } }

export const kappConfig = (fields: object) => ({ apiVersion: 'kapp.k14s.io/v1alpha1', kind: 'Config', ...fields })
