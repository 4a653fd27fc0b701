import { dirname, join, resolve } from 'node:path'
import { ConfigError, toError } from '../../core/errors.js'
import { installWithConda } from './conda.js'
import { installEnvtest } from './envtest.js'
import {
  cacheDirectory,
  findProgram,
  type InstallOptions,
  isExecutable,
  pathDirectories,
  toInstallation,
} from './places.js'

const KUBERNETES = '1.34'

/** Absolute paths of the programs behind a cluster. */
export interface Binaries {
  readonly etcd: string
  readonly apiServer: string
  /** Absent where it was not found; the envtest release has none. */
  readonly controllerManager: string | undefined
  /** Absent only when the servers were found without it. */
  readonly kubectl: string | undefined
}

function locate(name: string, env: NodeJS.ProcessEnv, directories: readonly string[]): string | undefined {
  const variable = `TEST_ASSET_${name.toUpperCase().replaceAll('-', '_')}`
  const path = env[variable]
  if (!path) return findProgram(name, directories)
  if (isExecutable(path)) return resolve(path)
  throw new ConfigError(`${variable} names ${path}, which is not an executable file; correct or unset it`)
}

function searchPath(env: NodeJS.ProcessEnv, installs: readonly string[]): string[] {
  return [
    ...(env.KUBEBUILDER_ASSETS ? [env.KUBEBUILDER_ASSETS] : []),
    ...installs.map((install) => join(install, 'bin')),
    ...pathDirectories(env),
  ]
}

/** Finds the control plane's programs, and installs them when they are nowhere. */
export async function ensureBinaries(options: InstallOptions, env = process.env): Promise<Binaries> {
  const fromConda = join(cacheDirectory(env), `kubernetes-${KUBERNETES}`)
  const fromEnvtest = join(cacheDirectory(env), `envtest-${KUBERNETES}`)
  const directories = [...searchPath(env, [fromConda, fromEnvtest]), '/usr/local/kubebuilder/bin']
  const find = (): Binaries | undefined => {
    const etcd = locate('etcd', env, directories)
    const apiServer = locate('kube-apiserver', env, directories)
    if (!etcd || !apiServer) return undefined
    // Those beside the server have its version.
    const nearby = [dirname(apiServer), ...directories]
    const controllerManager = locate('kube-controller-manager', env, nearby)
    return { etcd, apiServer, controllerManager, kubectl: locate('kubectl', env, nearby) }
  }

  const installation = toInstallation(options, env)
  const packages = [`kubernetes-server=${KUBERNETES}`, `kubernetes-client=${KUBERNETES}`, 'etcd']
  const failures: string[] = []
  let found = find()
  for (const install of [
    () => installWithConda(fromConda, packages, installation),
    () => installEnvtest(fromEnvtest, KUBERNETES, installation),
  ]) {
    if (found) break
    await install().catch((error: unknown) => failures.push(toError(error).message))
    options.signal?.throwIfAborted()
    found = find()
  }
  if (found) return found
  const cause = failures.join('; ') || `the install in ${cacheDirectory(env)} is damaged, so delete it`
  throw new ConfigError(
    `cannot find or install etcd and kube-apiserver (${cause}); put micromamba on PATH, or set KUBEBUILDER_ASSETS to a directory that holds both`,
  )
}

/**
 * Resolves to the path of Helm: `TEST_ASSET_HELM`, else the one in `KUBEBUILDER_ASSETS`, the cache or `PATH`.
 * Failing those, installs conda-forge's `kubernetes-helm` into the cache.
 *
 * @example
 * execFileSync(await ensureHelm(), ['template', 'charts/app'])
 */
export async function ensureHelm(options: InstallOptions = {}): Promise<string> {
  const { env } = process
  const target = join(cacheDirectory(env), 'helm')
  const find = (): string | undefined => locate('helm', env, searchPath(env, [target]))
  let cause = `${target} is damaged, so delete it`
  if (!find()) {
    await installWithConda(target, ['kubernetes-helm'], toInstallation(options, env)).catch((error: unknown) => {
      options.signal?.throwIfAborted()
      cause = toError(error).message
    })
  }
  const helm = find()
  if (helm) return helm
  throw new ConfigError(
    `cannot find or install Helm (${cause}); put helm or micromamba on PATH, or set TEST_ASSET_HELM`,
  )
}
