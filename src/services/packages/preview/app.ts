import {
  type Client,
  connect,
  hasCode,
  jsonEqual,
  keyText,
  type KubeObject,
  systemClock,
  toError,
} from '../../../index.js'
import { Secret, ServiceAccount } from '../../../kinds/index.js'
import { newAppMemory } from '../app/memory.js'
import { prepare, remarksOn } from '../app/prepare.js'
import { tolerating } from '../app/removal.js'
import { accountOf, type AppTarget, type AppView } from '../app/run.js'
import { startSync } from '../app/sync.js'
import type { Config } from '../config.js'
import { decodeInventory, inventoryInMemory } from '../deploy/inventory.js'
import { type ObjectRef, refText } from '../deploy/objects.js'
import { deployOptions } from '../deploy/options.js'
import { type Foreseen, previewPruning, previewWrites } from '../deploy/preview.js'
import { kubeconfigRef, readKubeconfig } from '../deploy/remote.js'
import { factsOf } from '../deploy/target.js'
import { PackageError, refusalBehind } from '../errors.js'
import type { App } from '../kinds.js'
import { referencesOf } from '../references.js'
import { createConcealer } from '../secrets/context.js'
import { isSecret, valuesOf } from '../secrets/values.js'
import { readInputs } from '../sync/inputs.js'
import { asInstalled } from './installed.js'
import { contentOf, masked, type Masking } from './mask.js'
import { type AccountMay, readOnlyTarget, rightsOf } from './target.js'

/** `keep` leaves the App and stays in the cluster. `unknown` is what the caller's rights did not suffice for. */
export type Action = 'same' | 'create' | 'update' | 'delete' | 'keep' | 'refuse' | 'unknown'

export interface ObjectPreview {
  /** Such as `Deployment shop/web`. Absent for what holds for the whole App. */
  readonly object?: string
  readonly action: Action
  readonly reason?: string | undefined
  /** For an update: the object now and then, and what may be shown of each. */
  readonly sides?: Readonly<Record<'live' | 'rendered' | 'maskedLive' | 'masked', unknown>>
}

export interface AppPreview {
  /** Its `namespace/name`. */
  readonly app: string
  readonly objects: readonly ObjectPreview[]
  readonly notes: readonly string[]
  /** Takes the values of the App's Secrets out of a text. Reasons and notes have passed through it. */
  readonly redact: (text: string) => string
}

export interface Previewing {
  readonly client: Client
  readonly config: Config
  readonly globalNamespace: string
  readonly signal: AbortSignal
}

/** The server's refusal of the caller says nothing of what the service would do. A webhook's does. */
function failure(error: unknown): ObjectPreview {
  const isUnknown = /is forbidden: User "|Unauthorized/.test(refusalBehind(error)?.message ?? '')
  return { action: isUnknown ? 'unknown' : 'refuse', reason: toError(error).message }
}

/** Runs the service's own sync on one App, as far as that only reads. */
export async function previewApp(stored: App, previewing: Previewing): Promise<AppPreview> {
  const { client, signal } = previewing
  const { conceal, redact } = createConcealer(stored)
  const objects: ObjectPreview[] = []
  const notes = new Set<string>()
  const get: AppView['ctx']['get'] = async (kind, key) => {
    const found = await client.get(kind, key, { signal })
    if (found && Object.is(kind, Secret)) conceal(valuesOf(found))
    return found
  }
  const ctx = { get, signal, charge(): void {} }
  let remote: Client | undefined
  try {
    if (stored.metadata.deletionTimestamp) notes.add('it is being deleted, and the service would go on with that')
    else {
      const secretRef = kubeconfigRef(stored.spec)
      const untrustedKubeconfig = secretRef && (await readKubeconfig(ctx, stored.metadata.namespace, secretRef)).text
      remote =
        untrustedKubeconfig === undefined
          ? undefined
          : connect({ untrustedKubeconfig, checkAddress: previewing.config.checkAddress })
      await compare(stored, { ...previewing, remote, ctx, conceal, redact, objects, notes })
    }
  } catch (error) {
    signal.throwIfAborted()
    objects.push(failure(error))
  } finally {
    remote?.close()
  }
  const said = objects.map(({ object, reason, ...rest }) => ({
    object: object && redact(object),
    reason: reason && redact(reason),
    ...rest,
  }))
  said.sort(({ object: a = '' }, { object: b = '' }) => (a < b ? -1 : 1))
  return { app: keyText(stored.metadata), objects: said, notes: [...notes].map(redact), redact }
}

interface Comparing extends Previewing, Pick<AppView, 'ctx' | 'conceal'>, Pick<AppPreview, 'redact'> {
  readonly remote: Client | undefined
  readonly objects: ObjectPreview[]
  readonly notes: Set<string>
}

async function openAs(
  app: App,
  { client, remote, signal }: Comparing,
): Promise<{ target: AppTarget; may?: AccountMay }> {
  if (remote) return { target: readOnlyTarget(remote, signal) }
  const account = accountOf(app)
  const exists = await client
    .get(ServiceAccount, account)
    .catch((error: unknown) => hasCode(error, 403) || Promise.reject(error))
  if (!exists) throw new PackageError(`the service account ${keyText(account)} does not exist`)
  const may = rightsOf(account, client)
  return { target: readOnlyTarget(client, signal, { ...account, may }), may }
}

async function compare(stored: App, comparing: Comparing): Promise<void> {
  const { client, config, globalNamespace, signal, ctx, conceal, redact, objects, notes } = comparing
  const { target: plain, may } = await openAs(stored, comparing)
  const kubernetesVersion = (): Promise<string> => factsOf(plain.discovery, signal).version()
  const app = await asInstalled(stored, { client, globalNamespace, kubernetesVersion, may })
  if (app.spec.paused || app.spec.canceled) notes.add('it is paused, so this would happen only when it is resumed')
  const options = deployOptions(app.spec, config.deployRawOptions)
  if (options.dryRun) notes.add('it has the option --diff-run, so this would happen only without that')

  const target = tolerating(plain, options, (line) => void notes.add(line))
  const view: AppView = {
    app,
    ctx,
    conceal,
    memory: newAppMemory(),
    inventory: inventoryInMemory(decodeInventory(app.status?.inventory)),
    service: { clock: systemClock },
    // As in a takeover, generated values are recovered from what is deployed.
    openStore: async () => ({ releases: undefined, save: async () => undefined }),
  }
  const sync = await startSync(view, { target, inputs: await readInputs(app, ctx), config, steps: {} })
  const { rollout, removal, stale } = await prepare(view, target, sync)
  const masking = { config: rollout.plan.config, redact, usesSecrets: usesSecrets(view) }

  async function visit(ref: ObjectRef, foreseen: Foreseen): Promise<void> {
    // Every object is written once, for the service's marks, and kapp needed no right to patch.
    const isWritten = ['same', 'update'].includes(foreseen.action)
    const mayPatch = isWritten && may ? await may('patch', ref) : true
    if (mayPatch === undefined)
      notes.add("you may not create SubjectAccessReviews, so its account's rights were not checked")
    const lacksRight = {
      action: 'refuse',
      reason: `the account ${app.spec.serviceAccountName} may not patch it`,
    } as const
    objects.push({ object: refText(ref), ...describe(foreseen, masking), ...(mayPatch === false && lacksRight) })
  }
  await previewWrites(rollout, visit)
  await previewPruning(stale, removal, visit)
  for (const line of [...(view.memory.render?.notes ?? []), ...remarksOn(sync)]) notes.add(line)
}

/** A source's login goes into no output. */
function usesSecrets({ app: { spec }, memory: { render } }: AppView): boolean {
  const inputs = referencesOf({ template: spec.template, fetch: spec.fetch?.map(({ inline }) => ({ inline })) })
  return (
    inputs.some(({ kind }) => kind === 'Secret') ||
    !render ||
    render.concealed.length > 0 ||
    render.manifests.some(isSecret)
  )
}

function describe(foreseen: Foreseen, masking: Masking): ObjectPreview {
  switch (foreseen.action) {
    case 'fail':
      return failure(foreseen.error)
    case 'leave':
      return { action: 'same' }
    case 'release':
      return { action: 'keep', reason: foreseen.doubt ?? 'it is to outlive the App' }
    case 'update':
      return describeUpdate(foreseen.before, foreseen.after, masking)
    default:
      return { action: foreseen.action }
  }
}

function describeUpdate(before: KubeObject, after: KubeObject | undefined, masking: Masking): ObjectPreview {
  if (!after) return { action: 'update', reason: 'a field that cannot change differs, so it would be replaced' }
  const [live, rendered] = [contentOf(before), contentOf(after)]
  if (jsonEqual(live, rendered)) return { action: 'same' }
  const sides = {
    live,
    rendered,
    maskedLive: masked(before, 'live', masking),
    masked: masked(after, 'rendered', masking),
  }
  return { action: 'update', sides }
}
