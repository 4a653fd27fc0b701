import { isDeepStrictEqual } from 'node:util'
import { type KubeObject, toError } from '../../../index.js'
import { readHistories, readScopes, staleAmong, versionKindOf } from '../deploy/deploy.js'
import { type ObjectRef, refOf, refText } from '../deploy/objects.js'
import { isMember } from '../deploy/ownership.js'
import { ADOPT, DROP_UNKNOWN_FIELDS, permits } from '../deploy/permits.js'
import { placeOutput, type Plan, planDeployment } from '../deploy/plan.js'
import type { Removal } from '../deploy/removal.js'
import type { Rollout } from '../deploy/rollout-state.js'
import type { Target } from '../deploy/target.js'
import { listed } from '../errors.js'
import { createScripts } from '../kapp/scripts.js'
import { someOf } from '../listing.js'
import { stepContextOf } from '../sync/driver.js'
import type { Sync } from './memory.js'
import { deployerReads } from './removal.js'
import type { AppView } from './run.js'
import { homeOf, sweepPlaces } from './takeover.js'

export const LINES_KEPT = 100
const MOST_INERT = 30
/** A render outlasts its sync, and the server need not be asked about the same fields every time. */
const checkedByRender = new WeakMap<object, Set<string>>()

/** What a deploy and its preview both start from. Nobody hears of their changes yet. */
export interface Prepared {
  readonly rollout: Omit<Rollout, 'candidates' | 'prune'>
  readonly removal: Removal
  /** What is to be pruned. */
  readonly stale: readonly ObjectRef[]
}

export async function prepare(run: AppView, target: Target, sync: Sync): Promise<Prepared> {
  const { app, ctx, service, memory, inventory } = run
  const { clock } = service
  const options = { ...sync.options, adopt: permits(app, ADOPT) || sync.options.adopt }
  const plan = await planFor(run, target, sync)
  const onWarning = (line: string): void => {
    if (sync.warnings.size < LINES_KEPT) sync.warnings.add(line)
  }
  const checked = checkedByRender.get(sync.manifests) ?? new Set<string>()
  checkedByRender.set(sync.manifests, checked)
  const common = { ...deployerReads(run), owner: sync.claim.owner, target, inventory, onChange(): void {} }
  return {
    rollout: {
      ...common,
      plan,
      options,
      clock,
      scripts: createScripts(stepContextOf(sync.config, ctx)),
      state: sync.state,
      dropsUnknownFields: permits(app, DROP_UNKNOWN_FIELDS),
      checked,
      uids: (memory.uids ??= new Map()),
      onWarning,
    },
    removal: {
      ...common,
      cause: 'pruned',
      config: plan.config,
      includes: (object: KubeObject) => options.filter?.(object, clock.now()) ?? true,
      wait: options.wait,
      onUnsure(ref, error) {
        onWarning(`${refText(ref)} is kept until what it holds can be listed: ${toError(error).message}`)
        return undefined
      },
    },
    stale: sync.pruned || !options.prune ? [] : await staleAmong(await inventory.read(), plan, target),
  }
}

/** A sync is planned once, and again if the kinds that the target serves change. */
async function planFor(run: AppView, target: Target, sync: Sync): Promise<Plan> {
  const { app, service, memory, inventory } = run
  const { manifests, options, claim, nonce } = sync
  const scopes = await readScopes(target, manifests)
  if (sync.planned && isDeepStrictEqual(sync.planned.scopes, scopes)) return sync.planned.plan
  const now = service.clock.now()
  const defaultNamespace = app.spec.defaultNamespace || homeOf(app).namespace
  const output = placeOutput(manifests, {
    defaultNamespace,
    options,
    now,
    isNamespaced: (each) => scopes.get(versionKindOf(each)),
  })
  if (!sync.planned) {
    const places = output.manifests.filter(output.isServed).map(refOf)
    await sweepPlaces(run, target, places, (object) => isMember(object, claim.owner, now))
  }
  const plan = planDeployment(output, {
    histories: await readHistories(target, output, await inventory.read()),
    nonce,
    now,
  })
  sync.planned = { scopes, plan }
  memory.kappConfig = plan.config
  const ids = new Set(plan.items.map(({ id }) => id))
  for (const id of memory.uids?.keys() ?? []) if (!ids.has(id)) memory.uids?.delete(id)
  return plan
}

/** A line each on the options, annotations and Config keys that have no effect, and on what else was noticed. */
export function remarksOn({ options, planned, warnings }: Sync): string[] {
  const { items = [], config } = planned?.plan ?? {}
  const inert = new Set([
    ...options.inert,
    ...items.flatMap(({ directives }) => directives.inert.map((key) => `the annotation ${key}`)),
    ...(config?.ignored.map((path) => `the Config's ${path}`) ?? []),
  ])
  return [
    ...(inert.size > 0 ? [`without effect here: ${someOf([...inert], MOST_INERT)}`] : []),
    ...(warnings.size > 0 ? [listed([...warnings].sort().map((line) => `warning: ${line}`))] : []),
  ]
}
