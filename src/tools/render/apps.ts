// `deputy packages diff`: how each App's objects differ from what the service would make of them.
import { stringifyExactly } from '../../core/exact-numbers.js'
import { connect } from '../../index.js'
import { type Action, type AppPreview, previewApps, type PreviewOptions } from '../../services/packages/index.js'
import { type Change, changesBetween } from './changes.js'
import { changeLines, oneLine, tallyText } from './format.js'

export interface AppDiffOptions extends PreviewOptions {
  readonly kubeconfig?: string | undefined
  readonly context?: string | undefined
  readonly showSecrets?: boolean | undefined
}

export interface AppComparison {
  readonly app: string
  /** An entry without `object` is about the whole App. */
  readonly objects: readonly {
    readonly object?: string | undefined
    readonly action: Action
    readonly reason?: string | undefined
    readonly changes?: readonly Change[] | undefined
  }[]
  readonly notes: readonly string[]
}

function compared({ app, objects, notes, redact }: AppPreview, showSecrets = false): AppComparison {
  const withChanges = objects.map(({ sides, ...rest }) => {
    if (!sides) return rest
    const { live, rendered } = sides
    if (showSecrets) return { ...rest, changes: changesBetween({ live, rendered }) }
    return { ...rest, changes: changesBetween(sides).map((change) => ({ ...change, path: redact(change.path) })) }
  })
  return { app, objects: withChanges, notes }
}

/** It writes nothing. */
export async function* diffApps(options: AppDiffOptions): AsyncGenerator<AppComparison> {
  const client = connect({ kubeconfig: options.kubeconfig, context: options.context, onWarning() {} })
  try {
    for await (const preview of previewApps(client, options)) yield compared(preview, options.showSecrets)
  } finally {
    client.close()
  }
}

const ACTIONS: Readonly<Record<Action, string>> = {
  same: 'would stay the same',
  create: 'would be created',
  update: 'would change',
  delete: 'would be deleted',
  keep: 'would be kept, and leave the App',
  refuse: 'would be refused',
  unknown: 'could not be compared',
}

/** Nothing for an App about which there is nothing to say. In JSON, each is one line. */
export function formatAppComparison(comparison: AppComparison, format: 'text' | 'json'): string {
  const { app, notes } = comparison
  const objects = comparison.objects.filter(({ action }) => action !== 'same')
  if (objects.length === 0 && notes.length === 0) return ''
  if (format === 'json') return `${stringifyExactly({ app, objects, notes })}\n`
  const lines = [
    ...notes.flatMap((note) => note.split('\n')),
    ...objects.flatMap(({ object = 'The App', action, reason, changes = [] }) => [
      `${object} ${ACTIONS[action]}`,
      ...(reason
        ?.split('\n')
        .filter(Boolean)
        .map((line) => `  ${line}`) ?? []),
      ...changes.flatMap(changeLines),
    ]),
  ]
  return [`App ${app}`, ...lines.map((line) => `  ${line}`)].map((line) => `${oneLine(line)}\n`).join('')
}

export function formatAppTally(apps: number, tally: ReadonlyMap<Action, number>): string {
  return `${apps} ${apps === 1 ? 'App' : 'Apps'}: ${tallyText(ACTIONS, tally).replace(', and leave the App', '')}.\n`
}
