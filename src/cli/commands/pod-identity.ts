import { startPodIdentity } from '../../services/pod-identity/service.js'
import { ownManifest } from '../../support/own-package.js'
import { defineCommand, flag } from '../flags/flags.js'
import { cloudsOf, identityFlags } from '../flags/pod-identity.js'
import { runWebhook, webhookFlags } from '../flags/webhook.js'

const cli = defineCommand(
  'pod-identity',
  "Gives pods their service account's current AWS, Azure and Google identities.",
  {
    ...identityFlags,
    namespaces: flag.list([], 'the namespaces whose pods get identities; empty means all'),
    ...webhookFlags('pod-identity-webhook', 'eks'),
    'enable-debugging-handlers': flag.boolean(false, 'serve /debug/alpha/*'),
    'resync-period': flag.hidden(flag.duration('60s', 'accepted for existing manifests, and ignored')),
    version: flag.boolean(false, 'print the version'),
  },
)

export const command = cli.command

export async function main(argv: string[]): Promise<void> {
  const flags = cli.parse(argv)
  if (!flags) return
  if (flags.version) return console.log(ownManifest().version)
  await runWebhook('pod-identity', flags, async (common) =>
    startPodIdentity({
      ...common,
      clouds: await cloudsOf(flags),
      namespaces: flags.namespaces,
      configMapNamespace: flags['watch-config-map'] ? flags.namespace || common.client.namespace : undefined,
      credentialsFile: flags['watch-container-credentials-config'],
      debugHandlers: flags['enable-debugging-handlers'],
    }),
  )
}
