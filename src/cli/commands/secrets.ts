import { ConfigError } from '../../core/errors.js'
import { MANAGER_NAME, addSecrets } from '../../services/secrets/index.js'
import { defineCommand, flag } from '../flags/flags.js'
import { managerFlags, serviceManager } from '../flags/manager.js'

const cli = defineCommand('secrets', "Makes, shares and renews Secrets from secretgen-controller's kinds.", {
  ...managerFlags,
  namespaces: flag.list([], 'the namespaces to serve; default: all'),
  namespace: flag.optional("one more of them, under secretgen-controller's name for the flag"),
  'login-namespaces': flag.list([], "the namespaces that may export logins to everybody's placeholders; * is all"),
  concurrency: flag.int(4, 'how many objects of each kind are worked on at once', { min: 1 }),
})

export const command = cli.command

export async function main(argv: string[]): Promise<void> {
  const flags = cli.parse(argv)
  if (!flags) return
  const { concurrency, 'login-namespaces': loginNamespaces } = flags
  const served = [...new Set([...flags.namespaces, ...(flags.namespace ? [flags.namespace] : [])])]
  const names = [...served, ...loginNamespaces.filter((name) => name !== '*')]
  const bad = names.find((name) => !/^[a-z\d](?:[-a-z\d]{0,61}[a-z\d])?$/.test(name))
  if (bad) throw new ConfigError(`${JSON.stringify(bad)} is not a namespace's name`)
  const unserved = loginNamespaces.find((name) => served.length > 0 && name !== '*' && !served.includes(name))
  if (unserved) throw new ConfigError(`--login-namespaces has ${unserved}, which is not among the --namespaces`)
  const namespaces = served.length > 0 ? served : undefined
  const { manager, run } = serviceManager(flags, { name: MANAGER_NAME, namespaces })
  addSecrets(manager, { loginNamespaces, concurrency })
  await run()
}
