import { ConfigError } from '../../core/errors.js'
import type { WebhookFlagReader, WebhookSetup } from '../../tools/explain/index.js'
import { defineCommand, flag, type Flags } from './flags.js'
import { cloudsOf, identityFlags } from './pod-identity.js'
import { webhookFlags } from './webhook.js'

const serving = webhookFlags('pod-identity-webhook', 'eks')
const deciding = { ...identityFlags, namespace: serving.namespace, namespaces: flag.list([], 'the namespaces served') }

async function read(known: typeof deciding, words: readonly string[]): Promise<WebhookSetup> {
  const flags = defineCommand('pod-identity', '', known).parse(words)
  if (!flags) throw new ConfigError('what follows -- must be flags of deputy pod-identity')
  return {
    // This machine's instance metadata says nothing about the webhook's, and is never asked.
    clouds: await cloudsOf({ ...flags, 'compose-role-arn': false }),
    composesFromInstance: flags['compose-role-arn'],
    namespaces: flags.namespaces,
    configMapNamespace: flags['watch-config-map'] ? flags.namespace : undefined,
    credentialsFile: flags['watch-container-credentials-config'],
  }
}

function onlyKnown(known: Flags, words: readonly string[]): string[] {
  return words.flatMap((word, index) => {
    const [, name = '', equals] = /^--?([^=]+)(=)?/.exec(word) ?? []
    if (!Object.hasOwn(known, name)) return []
    return equals || known[name]?.placeholder === undefined ? [word] : words.slice(index, index + 2)
  })
}

/** Lets `deputy explain` read the webhook's flags exactly as the webhook does. */
export const webhookFlagReader: WebhookFlagReader = {
  typed: (words) => read({ ...serving, ...deciding }, words),
  deployed: (words) => read(deciding, onlyKnown(deciding, words)),
}
