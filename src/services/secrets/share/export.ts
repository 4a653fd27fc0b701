import { type ReconcileContext, TerminalError } from '../../../index.js'
import { Secret } from '../../../kinds/index.js'
import type { SecretExport } from '../kinds.js'
import { succeeded } from '../status.js'
import { noteSeen } from './confirm.js'
import { LOGIN_TYPE } from './logins.js'
import { assertValid, isBroad, targetsOf } from './offer.js'

/** Only reports. Imports and placeholders read the export itself, so they never wait for this or for its replica. */
export async function reconcileExport(
  source: SecretExport,
  ctx: ReconcileContext<SecretExport>,
  isTrusted: (namespace: string) => boolean,
): Promise<void> {
  const { namespace = '', name } = source.metadata
  assertValid(source)
  if (targetsOf(source).length === 0 && !isBroad(source))
    throw new TerminalError('it needs toNamespace, toNamespaces or dangerousToNamespacesSelector')
  const secret = await ctx.get(Secret, { namespace, name })
  if (!secret) throw new TerminalError('Missing exported secret')
  noteSeen(secret)
  const note =
    secret.type === LOGIN_TYPE && isBroad(source) && !isTrusted(namespace)
      ? `new placeholders get this login only in namespaces that the export names, since --login-namespaces lacks ${namespace}`
      : undefined
  await ctx.patchStatus({ ...succeeded(source, note), observedSecretResourceVersion: secret.metadata.resourceVersion })
}
