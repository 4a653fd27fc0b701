// The controller reads an App's Secrets and ConfigMaps with its own rights, and admission holds an App's author to them.
// But what a Package names is read beside each install, which its publisher may have had no right to, and which the
// install's author never saw. So the install must show a right of its own.
import type { Kind, KubeObject, ObjectKey } from '../../../index.js'
import { PackageError } from '../errors.js'
import type { PackageInstall } from '../kinds.js'
import { referencesOf } from '../references.js'
import type { AppSpec } from '../schemas.js'
import { secretsNamedBy } from './desired-app.js'

/** Lists names. Admission holds the install's author to the Secret and the ConfigMap of each. */
export const PACKAGE_INPUTS = 'packages.kube-deputy.dev/package-inputs'

/** Resolves to the error with which the install's account is refused an object, if it is. */
type Refusal = (kind: Kind<KubeObject>, key: ObjectKey) => Promise<Error | undefined>

export async function assertInputsAllowed(install: PackageInstall, spec: AppSpec, refusalOf: Refusal): Promise<void> {
  const { namespace, annotations } = install.metadata
  const { serviceAccountName } = install.spec
  const [listed, own] = [annotations?.[PACKAGE_INPUTS]?.split(',').map((name) => name.trim()), secretsNamedBy(install)]
  for (const { kind, name } of referencesOf(spec)) {
    if (listed?.includes(name) || (kind === 'Secret' && own.includes(name))) continue
    const problem = `the Package reads the ${kind} ${namespace}/${name}`
    const advice = `list "${name}" in the install's annotation ${PACKAGE_INPUTS}`
    if (!serviceAccountName) throw new PackageError(`${problem}; to allow that, ${advice}`)
    const cause = await refusalOf({ apiVersion: 'v1', kind }, { namespace, name })
    if (cause)
      throw new PackageError(`${problem}, which the install's account may not get; grant it that, or ${advice}`, {
        cause,
      })
  }
}
