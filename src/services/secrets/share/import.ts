import { decideDeletion, type Kind, type ReconcileContext, TerminalError } from '../../../index.js'
import { Secret } from '../../../kinds/index.js'
import type { SecretExport, SecretImport } from '../kinds.js'
import { dataOf, hasData, isControlledBy, writeSecret } from '../secret.js'
import { succeeded } from '../status.js'
import { isStillOffered } from './confirm.js'
import { findOffer } from './offer.js'

export async function reconcileImport(
  object: SecretImport,
  ctx: ReconcileContext<SecretImport>,
  exports: Kind<SecretExport>,
): Promise<void> {
  const { namespace = '', name, labels, annotations } = object.metadata
  const from = { namespace: object.spec?.fromNamespace ?? '', name }
  if (!/^[a-z\d-]{1,63}$/.test(from.namespace)) throw new TerminalError("spec.fromNamespace must be a namespace's name")
  const stored = await ctx.get(Secret, { namespace, name }, { ignoreOwnWrites: true })
  const copy = stored && isControlledBy(stored, object) ? stored : undefined
  const offer = await findOffer({ ctx, exports, key: from, to: namespace }, copy !== undefined)
  if (!offer) {
    const verdict = copy && decideDeletion(copy.metadata, { ours: true, unwanted: true, alone: true })
    if (verdict?.type === 'delete') await ctx.delete(Secret, { namespace, name }, verdict.preconditions)
    throw new TerminalError('No matching export/secret')
  }
  const { type = 'Opaque' } = offer.secret
  const content = { metadata: { labels, annotations }, type, data: dataOf(offer.secret) }
  if (!(stored && hasData(stored, content)) && !(await isStillOffered(offer))) return
  await writeSecret(ctx, object, stored, content)
  await ctx.patchStatus(succeeded(object))
}
