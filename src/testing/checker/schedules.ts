/** One of the controller's writes. */
export interface Write {
  /** The step during or after which it was sent, from 0. */
  readonly step: number
  readonly kind: string
  /** Such as `patch Database/status`. Names may be generated, so they do not identify a write across runs. */
  readonly shape: string
  /** Which of the step's writes of that shape it is, from 1. */
  readonly nth: number
  /** Such as `patch Database a/status`. */
  readonly text: string
  /** The server's answer, once there is one. */
  code?: number | undefined
  /** Sent for a timer, in a round that changed nothing. */
  isIdle?: boolean
}

/** What happened in a run without faults. */
export interface Survey {
  readonly writes: readonly Write[]
  /** For each step, its own writes and the kinds that changed by the time that the controller had settled. */
  readonly steps: readonly { readonly writes: number; readonly changed: ReadonlySet<string> }[]
  readonly watched: ReadonlySet<string>
  readonly hasSnapshot: boolean
  /** Whether a fixed time passes after each step. */
  readonly isTimed: boolean
}

export interface WriteFault {
  readonly type: 'crash-before' | 'crash-after' | 'lost-reply'
  readonly write: Write
  readonly number: number
}

/** Lasts from before the step `first` until after the step `last`. */
export type WindowFault = { readonly first: number; readonly last: number } & (
  { readonly type: 'late-watch'; readonly kind: string } | { readonly type: 'unseen' } | { readonly type: 'down' }
)

export type Fault = WriteFault | WindowFault

/** A longer window seldom shows more, and their number would grow with the square of the steps. */
const LONGEST_WINDOW = 3

/** Stays the same from one check to the next. */
export function idOf(fault: Fault): string {
  if ('write' in fault) return `${fault.type} ${fault.write.shape} ${fault.write.step + 1}.${fault.write.nth}`
  return `${fault.type} ${'kind' in fault ? `${fault.kind} ` : ''}${fault.first + 1}-${fault.last + 1}`
}

export function faultText(fault: Fault): string {
  if ('write' in fault) {
    const write = `write ${fault.number} (${fault.write.text})`
    return fault.type === 'lost-reply' ? `lost reply to ${write}` : `${fault.type.replace('-', ' ')} ${write}`
  }
  const { first, last } = fault
  const steps = first === last ? `step ${first + 1}` : `steps ${first + 1} to ${last + 1}`
  if (fault.type === 'late-watch') return `watch of ${fault.kind} held back during ${steps}`
  return fault.type === 'down' ? `controller down during ${steps}` : `${steps} seen as one change`
}

function writeFaults({ writes: all, hasSnapshot }: Survey): WriteFault[] {
  const writes = all.filter(({ isIdle }) => !isIdle)
  return writes.flatMap((write, at) => {
    // Only a change outside the cluster sets the moment after one write apart from the moment before the next.
    const isLikeNext = !hasSnapshot && writes[at + 1]?.step === write.step
    const wasRefused = (write.code ?? 0) >= 400
    const types = ['crash-before', 'lost-reply', ...(isLikeNext || wasRefused ? [] : ['crash-after' as const])] as const
    return types.map((type) => ({ type, write, number: at + 1 }))
  })
}

function windowFaults({ steps, watched }: Survey): WindowFault[] {
  const faults: WindowFault[] = []
  for (const [first, { writes, changed }] of steps.entries()) {
    for (let last = first; last < Math.min(first + LONGEST_WINDOW, steps.length); last++) {
      // A watch that has nothing to say in the first step is no later for being held then.
      for (const kind of watched) if (changed.has(kind)) faults.push({ type: 'late-watch', kind, first, last })
      if (writes > (last > first ? 0 : 1)) faults.push({ type: 'unseen', first, last })
      // Before the first step a controller has nothing to forget.
      if (first > 0) faults.push({ type: 'down', first, last })
    }
  }
  return faults
}

/** Every schedule that can matter. The kinds of fault take turns, so that a limit leaves out none of them. */
export function planSchedules(survey: Survey): Fault[] {
  const faults = [...writeFaults(survey), ...windowFaults(survey)]
  const ranked = [...new Set(faults.map(({ type }) => type))].flatMap((type) =>
    faults
      .filter((fault) => fault.type === type)
      .map((fault, at) => ({ fault, place: spread(at) }))
      .sort((left, right) => left.place - right.place)
      .map(({ fault }, rank) => ({ fault, rank })),
  )
  return ranked.sort((left, right) => left.rank - right.rank).map(({ fault }) => fault)
}

/** Orders 0, 1, 2, ... so that any first few of them lie far apart, and a limit does not favour the first step. */
function spread(index: number): number {
  return ((index + 1) * 0.618_033_988_75) % 1
}

/**
 * Why a window cannot be judged, if so. A step that writes nothing acts outside the cluster or as another program,
 * and may well rely on the controller's having settled.
 */
export function obstacleTo(fault: Fault, { steps, isTimed }: Survey): string | undefined {
  if ('write' in fault) return undefined
  if (isTimed && fault.last > fault.first) return 'the controller works on a schedule, so the time between steps counts'
  const at = steps.findIndex(({ writes }, index) => index > fault.first && index <= fault.last && writes === 0)
  return at === -1 ? undefined : `step ${at + 1} writes nothing through its client, so it may rely on the controller`
}
