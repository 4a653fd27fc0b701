import { ConfigError } from '../../core/errors.js'
import { parseExtraLabels, parseLabelKey } from '../../services/app-labels/extra-labels.js'
import { DEFAULT_LABEL } from '../../services/app-labels/labels.js'
import { startAppLabels } from '../../services/app-labels/service.js'
import { defineCommand, flag } from '../flags/flags.js'
import { runWebhook, webhookFlags } from '../flags/webhook.js'

const pairs = flag.list([], "further labels for what is created, as key=value; the value {namespace} is the account's")

const cli = defineCommand('app-labels', 'Labels what an application creates through its service account.', {
  namespaces: flag.list([], 'the namespaces whose accounts are applications; empty means all'),
  label: flag.custom('key', DEFAULT_LABEL, "the label that gets the application's name", parseLabelKey),
  'extra-labels': { ...pairs, parse: (texts: readonly string[]) => parseExtraLabels(pairs.parse(texts)) },
  ...webhookFlags('app-labels', ''),
})

export const command = cli.command

export async function main(argv: string[]): Promise<void> {
  const flags = cli.parse(argv)
  if (!flags) return
  const { namespaces, label, 'extra-labels': extraLabels } = flags
  if (Object.hasOwn(extraLabels, label))
    throw new ConfigError(`--extra-labels cannot set ${label}, which is the --label`)
  await runWebhook('app-labels', flags, (common) => startAppLabels({ ...common, namespaces, label, extraLabels }))
}
