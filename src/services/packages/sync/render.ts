import { type Clock, heapBytes, jsonEqual, type ObjectMeta } from '../../../index.js'
import type { Check, ClusterFacts, World } from '../facts.js'
import type { Rendering } from '../render/render.js'
import type { RenderInput } from '../render/values.js'
import type { FetchEntry } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { resolveAll } from '../source/fetch.js'
import type { Fetched } from '../source/tree.js'
import { clipped } from '../status.js'
import { withOneTurn } from '../step.js'
import type { Inputs } from './inputs.js'
import { recordStep, type Steps } from './steps.js'

/** The result of fetching and templating, with what it takes to tell that doing so again would change nothing. */
export interface Render extends Rendering {
  /** The digests of the inputs and of the sources. */
  readonly key: string
  /** What else it relied on: the cluster's version, the digest behind an image's tag, and the like. */
  readonly checks: readonly Check[]
  readonly origin: string
  /** What sops decrypted, and what lookups read from Secrets. */
  readonly concealed: readonly Buffer[]
}

export interface RenderRequest {
  readonly owner: ObjectMeta
  readonly fetch: readonly FetchEntry[]
  readonly template: (input: RenderInput, context: StepContext) => Promise<Rendering>
  readonly inputs: Inputs
  readonly cluster: ClusterFacts
  readonly context: StepContext
  readonly clock: Clock
  /** Counts a render in place of the last. Throws if there is no room to keep it. */
  readonly charge: (bytes: number) => void
  /** Told of such values at once, since the step may yet fail. */
  readonly conceal?: (values: readonly Buffer[]) => void
  /** How fetching and templating went is put here. */
  readonly steps: Steps
}

/**
 * Fetches and templates, without changing the target. It gives `previous` back, with no layer downloaded and no
 * template run, if nothing that went into it has changed. So a template with random output does not restart pods.
 */
export function fetchAndRender(request: RenderRequest, previous: Render | undefined): Promise<Render> {
  return withOneTurn(request.context, (context) => runSteps({ ...request, context }, previous))
}

/** What an empty Buffer takes. */
const BUFFER_BYTES = 100
/** An object's place in the plan, and what the deploy notes of it. */
const OBJECT_BYTES = 1024

async function runSteps(request: RenderRequest, previous: Render | undefined): Promise<Render> {
  const { owner, fetch, template, inputs, cluster, context } = request
  const { lookup } = inputs

  async function fetchIfChanged(): Promise<Render | (Fetched & { key: string })> {
    const source = await resolveAll(fetch, lookup, context)
    const key = `${inputs.digest} ${source.digest}`
    if (previous?.key === key && (await allHold(previous.checks, { lookup, cluster, context }))) return previous
    return { ...(await source.load()), key }
  }

  async function render(fetched: Render | (Fetched & { key: string })): Promise<Render> {
    if (!('tree' in fetched)) return fetched
    const { tree, key, origin } = fetched
    const checks = [...(fetched.checks ?? [])]
    const concealed: Buffer[] = []
    const conceal = (values: readonly Buffer[]): void => {
      for (const value of values) concealed.push(value)
      request.conceal?.(values)
    }
    const rendering = await template({ app: owner, files: tree, fetch, lookup, cluster, checks, conceal }, context)
    const bytes = concealed.reduce((sum, { length }) => sum + BUFFER_BYTES + length, 0)
    const { manifests, unstored } = rendering
    request.charge(heapBytes([manifests, unstored]) + manifests.length * OBJECT_BYTES + bytes)
    // The same array tells the deploy that it has nothing new to wait for.
    const isSame = previous?.key === key && jsonEqual(previous.manifests, rendering.manifests)
    return { ...rendering, ...(isSame && { manifests: previous.manifests }), key, origin, checks, concealed }
  }

  const fetched = await recordStep(request, 'fetch', fetchIfChanged, ({ origin }) => ({ stdout: clipped(origin) }))
  const describe = ({ notes }: Render): { stderr?: string } => ({ stderr: clipped(notes.join('\n')) || undefined })
  return recordStep(request, 'template', () => render(fetched), describe)
}

/** A check that cannot be made does not hold: the step that it came from runs again, and says what is wrong. */
async function allHold(checks: readonly Check[], world: World): Promise<boolean> {
  for (const check of checks) if (!(await check(world).catch(() => false))) return false
  return true
}
