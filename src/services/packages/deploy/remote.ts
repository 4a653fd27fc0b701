import { hash } from 'node:crypto'
import type { ClusterActor, RunContext } from '../../../index.js'
import { Secret } from '../../../kinds/index.js'
import { PackageError } from '../errors.js'
import type { AppSpec } from '../schemas.js'
import type { AddressCheck } from '../source/addresses.js'

type SecretRef = NonNullable<NonNullable<AppSpec['cluster']>['kubeconfigSecretRef']>

/** The kubeconfig that an App or PackageInstall deploys with. An account wins when both are named. */
export function kubeconfigRef({ serviceAccountName, cluster }: AppSpec): SecretRef | undefined {
  return serviceAccountName ? undefined : cluster?.kubeconfigSecretRef
}

/** The cluster of a kubeconfig Secret, with a digest that changes when the kubeconfig does. */
export async function openRemote(
  ctx: RunContext,
  namespace: string,
  ref: SecretRef,
  checkAddress: AddressCheck,
): Promise<{ readonly cluster: ClusterActor; readonly digest: string }> {
  const [secret, key] = [{ namespace, name: ref.name }, ref.key || 'value']
  const found = await ctx.get(Secret, secret)
  if (!found) throw new PackageError(`the kubeconfig Secret ${namespace}/${ref.name} does not exist`)
  const encoded = found.data?.[key]
  if (!encoded) throw new PackageError(`the kubeconfig Secret ${namespace}/${ref.name} has no key "${key}"`)
  return {
    cluster: ctx.cluster({ secret, key, checkAddress }),
    digest: hash('sha256', encoded),
  }
}
