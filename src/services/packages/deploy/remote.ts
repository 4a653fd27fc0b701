import { hash } from 'node:crypto'
import type { ClusterActor, Reader, RunContext } from '../../../index.js'
import { Secret } from '../../../kinds/index.js'
import { PackageError } from '../errors.js'
import type { AppSpec } from '../schemas.js'
import type { AddressCheck } from '../source/addresses.js'

type SecretRef = NonNullable<NonNullable<AppSpec['cluster']>['kubeconfigSecretRef']>

/** The kubeconfig that an App or PackageInstall deploys with. An account wins when both are named. */
export function kubeconfigRef({ serviceAccountName, cluster }: AppSpec): SecretRef | undefined {
  return serviceAccountName ? undefined : cluster?.kubeconfigSecretRef
}

export async function readKubeconfig(
  reader: Pick<Reader, 'get'>,
  namespace: string,
  ref: SecretRef,
): Promise<{ readonly key: string; readonly text: string }> {
  const key = ref.key || 'value'
  const found = await reader.get(Secret, { namespace, name: ref.name })
  if (!found) throw new PackageError(`the kubeconfig Secret ${namespace}/${ref.name} does not exist`)
  const encoded = found.data?.[key]
  if (!encoded) throw new PackageError(`the kubeconfig Secret ${namespace}/${ref.name} has no key "${key}"`)
  return { key, text: Buffer.from(encoded, 'base64').toString() }
}

/** The cluster of a kubeconfig Secret, with a digest that changes when the kubeconfig does. */
export async function openRemote(
  ctx: RunContext,
  namespace: string,
  ref: SecretRef,
  checkAddress: AddressCheck,
): Promise<{ readonly cluster: ClusterActor; readonly digest: string }> {
  const { key, text } = await readKubeconfig(ctx, namespace, ref)
  return {
    cluster: ctx.cluster({ secret: { namespace, name: ref.name }, key, checkAddress }),
    digest: hash('sha256', text),
  }
}
