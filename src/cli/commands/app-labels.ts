import { DEFAULT_LABEL } from '../../services/app-labels/labels.js'
import { startAppLabels } from '../../services/app-labels/service.js'
import { defineCommand, flag } from '../flags/flags.js'
import { runWebhook, webhookFlags } from '../flags/webhook.js'

const LABEL_KEY =
  /^(?=(?:[^/]{1,253}\/)?[^/]{1,63}$)([a-z0-9]([a-z0-9.-]*[a-z0-9])?\/)?[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?$/

// The API server would refuse every object that was given a bad key.
function parseLabelKey(text: string): string {
  if (!LABEL_KEY.test(text)) throw new Error('use a label key, such as example.com/created-by')
  return text
}

const cli = defineCommand('app-labels', 'Labels what an application creates through its service account.', {
  namespaces: flag.list([], 'the namespaces whose accounts are applications; empty means all'),
  label: flag.custom('key', DEFAULT_LABEL, "the label that gets the application's name", parseLabelKey),
  ...webhookFlags('app-labels', ''),
})

export const command = cli.command

export async function main(argv: string[]): Promise<void> {
  const flags = cli.parse(argv)
  if (!flags) return
  const { namespaces, label, 'on-unresolved': onUnresolved } = flags
  await runWebhook('app-labels', flags, (common) => startAppLabels({ ...common, namespaces, label, onUnresolved }))
}
