import { accessSync, constants, statSync } from 'node:fs'
import { homedir } from 'node:os'
import { delimiter, join, resolve } from 'node:path'

export interface InstallOptions {
  /** Receives one line for each slow step. Default: installs are reported on standard error, and nothing else is. */
  readonly onProgress?: ((message: string) => void) | undefined
  readonly signal?: AbortSignal | undefined
}

export interface Installation {
  readonly env: NodeJS.ProcessEnv
  readonly report: (message: string) => void
  readonly signal: AbortSignal | undefined
}

export function toInstallation({ onProgress, signal }: InstallOptions, env: NodeJS.ProcessEnv): Installation {
  return { env, signal, report: onProgress ?? ((message) => void process.stderr.write(`${message}\n`)) }
}

export function cacheDirectory(env: NodeJS.ProcessEnv): string {
  return resolve(env.KUBE_DEPUTY_CACHE || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'kube-deputy'))
}

export function pathDirectories(env: NodeJS.ProcessEnv): string[] {
  return (env.PATH ?? '').split(delimiter).filter(Boolean)
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK)
    return statSync(path).isFile()
  } catch {
    return false
  }
}

export function findProgram(name: string, directories: readonly string[]): string | undefined {
  const file = process.platform === 'win32' ? `${name}.exe` : name
  return directories.map((directory) => resolve(directory, file)).find(isExecutable)
}
