import { createLogger } from '../../support/logger.js'
import { DEMO_NAMES, runDev } from '../../tools/dev/index.js'
import { defineCommand, flag } from '../flags/flags.js'

const cli = defineCommand('dev', 'Starts a local cluster, runs the services on the examples, and stays up.', {
  once: flag.boolean(false, 'exit after the examples, non-zero if a result is wrong'),
  services: flag.list(DEMO_NAMES, 'which services to run'),
  kubeconfig: flag.optional('use this cluster instead; its API server must be able to reach 127.0.0.1 on this machine'),
  'log-level': flag.choice(['debug', 'info', 'warn', 'error'], 'warn', "the least level of the services' logs"),
})

export const command = cli.command

export async function main(argv: string[]): Promise<void> {
  const flags = cli.parse(argv)
  if (!flags) return
  await runDev({ ...flags, log: createLogger(flags['log-level']), print: console.log })
}
