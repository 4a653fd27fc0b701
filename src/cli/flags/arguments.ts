import { CommanderError, type Command } from 'commander'
import { ConfigError } from '../../core/errors.js'

/** Parses in place. Gives false once it has printed the help text, and throws a one-line `ConfigError`. */
export function parseArguments(command: Command, argv: readonly string[]): boolean {
  try {
    command.configureOutput({ outputError: () => {} }).exitOverride()
    command.parse(argv, { from: 'user' })
    return true
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error
    if (error.exitCode === 0) return false
    throw new ConfigError(
      `${error.message.replace(/^error: /, '').replaceAll('\n', ' ')}; see ${command.name()} --help`,
    )
  }
}
