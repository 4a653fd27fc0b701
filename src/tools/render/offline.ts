import { ConfigError } from '../../core/errors.js'
import { isRecord } from '../../core/json.js'
import { keyText, type Kind, type KubeObject, type ObjectKey } from '../../core/object.js'
import { matchesLabels, parseFields, satisfiesFields } from '../../core/selectors.js'
import type { Query } from '../../client/index.js'
import { type Source, type Strings, compareText } from '../../services/policies/index.js'
import type { Manifest, ManifestObject } from '../../support/manifests/index.js'
import { checked } from './check.js'

/** Without a server to ask, these and the kinds of CRDs among the files are all that is known to lack a namespace. */
const CLUSTER_SCOPED = new Set(
  `APIServer APIService CSIDriver CSINode CertificateSigningRequest ClusterClaim ClusterManagementAddOn ClusterOperator
  ClusterRole ClusterRoleBinding ClusterVersion CustomResourceDefinition DeviceClass FlowSchema IPAddress Infrastructure
  IngressClass ManagedCluster ManagedClusterSet MutatingWebhookConfiguration Namespace Node PersistentVolume
  PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass
  ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment
  VolumeAttributesClass`.split(/\s+/),
)

/** As the server stores it: `stringData` ends up in `data`. */
function stored(object: ManifestObject): ManifestObject {
  if (object.apiVersion !== 'v1' || object.kind !== 'Secret') return object
  const { stringData = {}, ...secret } = object
  const encoded = Object.entries(stringData as Strings).map(([key, text]) => [
    key,
    Buffer.from(text).toString('base64'),
  ])
  const data = { ...(secret.data as Strings | undefined), ...Object.fromEntries(encoded) }
  return { type: 'Opaque', ...secret, ...(encoded.length > 0 && { data }) }
}

function clusterScopedKind({ kind, spec }: ManifestObject): unknown {
  const defines = kind === 'CustomResourceDefinition' && isRecord(spec) && spec.scope === 'Cluster'
  return defines && isRecord(spec.names) ? spec.names.kind : undefined
}

/** Answers reads from files. An object that names no namespace is in `home`, as with `kubectl apply -n`. */
export function offlineSource(manifests: readonly Manifest[], home: string): Source {
  const defined = new Set(manifests.map(({ object }) => clusterScopedKind(object)))
  const isNamespaced = ({ apiVersion, kind }: Kind<KubeObject>): boolean =>
    !CLUSTER_SCOPED.has(kind) && !defined.has(kind) && !apiVersion.startsWith('config.openshift.io/')
  const idOf = (kind: Kind<KubeObject>, { namespace, name }: ObjectKey): string =>
    `${kind.kind} ${keyText({ namespace: isNamespaced(kind) ? namespace : undefined, name })} (${kind.apiVersion})`

  const byId = new Map<string, { object: KubeObject; manifest: Manifest }>()
  for (const manifest of manifests) {
    // Such as a kustomization.yaml among the policies.
    if (!manifest.object.metadata.name && manifest.object.apiVersion !== 'v1') continue
    const given = stored(checked(manifest))
    const { namespace, ...rest } = given.metadata
    const metadata = isNamespaced(given) ? { ...rest, namespace: namespace || home } : rest
    const object = { ...given, metadata } as KubeObject
    const id = idOf(object, object.metadata)
    const earlier = byId.get(id)?.manifest
    // A dump of the hub holds an older version of the policy that is being edited, whose file comes first.
    if (earlier && object.kind === 'Policy' && earlier.file !== manifest.file) continue
    if (earlier && earlier.text !== manifest.text) {
      throw new ConfigError(
        `${manifest.file}:${manifest.line}: ${id} is also at ${earlier.file}:${earlier.line}; keep one`,
      )
    }
    byId.set(id, { object, manifest })
  }
  const objects = [...byId.values()]
    .map(({ object }) => object)
    .sort(
      ({ metadata: a }, { metadata: b }) =>
        compareText(a.namespace ?? '', b.namespace ?? '') || compareText(a.name, b.name),
    )

  return {
    resource: async (kind) => ({
      ...(kind as Kind),
      plural: '',
      namespaced: isNamespaced(kind),
      verbs: ['list', 'watch'],
    }),
    get: async <T extends KubeObject>(kind: Kind<T>, key: ObjectKey) =>
      byId.get(idOf(kind, key))?.object as T | undefined,
    async list<T extends KubeObject>(kind: Kind<T>, { namespace, labels = '', fields }: Query = {}) {
      // A bad selector is an error even when there is nothing to match.
      matchesLabels(labels, {})
      return objects.filter(
        (object): object is T =>
          object.apiVersion === kind.apiVersion &&
          object.kind === kind.kind &&
          (!namespace || object.metadata.namespace === namespace) &&
          matchesLabels(labels, object.metadata.labels) &&
          satisfiesFields(parseFields(fields), object),
      )
    },
  }
}
