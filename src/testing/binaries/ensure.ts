import { dirname, join, resolve } from 'node:path'
import { ConfigError, toError } from '../../core/errors.js'
import { installWithConda } from './conda.js'
import { installControllerManager, installEnvtest, installHelm } from './official.js'
import {
  cacheDirectory,
  findProgram,
  type Installation,
  type InstallOptions,
  isExecutable,
  pathDirectories,
  toInstallation,
} from './places.js'

const DEFAULT_KUBERNETES = '1.34'

/** Absolute paths of the programs behind a cluster. */
export interface Binaries {
  readonly etcd: string
  readonly apiServer: string
  /** Absent where it was not found. Without conda it is installed only for a cluster that runs controllers. */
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
  ]
}

function chosenMinor({ KUBE_DEPUTY_KUBERNETES: minor }: NodeJS.ProcessEnv): string | undefined {
  if (!minor || /^1\.\d+$/.test(minor)) return minor || undefined
  throw new ConfigError(`KUBE_DEPUTY_KUBERNETES must be a minor version such as 1.29, not ${JSON.stringify(minor)}`)
}

/** Tries each installer until `find` succeeds. If none helps, it throws the complaint about their failures. */
async function findOrInstall<T>(
  find: () => T | undefined,
  installers: readonly (() => Promise<void>)[],
  { env, signal }: Installation,
  complaint: (reasons: string) => string,
): Promise<T> {
  const failures: string[] = []
  let found = find()
  for (const install of installers) {
    if (found) break
    await install().catch((error: unknown) => failures.push(toError(error).message))
    signal?.throwIfAborted()
    found = find()
  }
  if (found) return found
  throw new ConfigError(
    complaint(failures.join('; ') || `the install in ${cacheDirectory(env)} is damaged, so delete it`),
  )
}

export interface BinaryOptions extends InstallOptions {
  readonly needsControllerManager?: boolean | undefined
}

/** Finds the control plane's programs, and installs them when they are nowhere. */
export async function ensureBinaries(options: BinaryOptions, env = process.env): Promise<Binaries> {
  const installation = toInstallation(options, env)
  const chosen = chosenMinor(env)
  const minor = chosen ?? DEFAULT_KUBERNETES
  const cached = (name: string): string => join(cacheDirectory(env), `${name}-${minor}`)
  const [fromConda, fromEnvtest, fromRelease] = [cached('kubernetes'), cached('envtest'), cached('controller-manager')]
  // What happens to be on the machine may be of any version.
  const elsewhere = chosen ? [] : [...pathDirectories(env), '/usr/local/kubebuilder/bin']
  const directories = [...searchPath(env, [fromConda, fromEnvtest, fromRelease]), ...elsewhere]

  const findServers = (): Pick<Binaries, 'etcd' | 'apiServer'> | undefined => {
    const etcd = locate('etcd', env, directories)
    const apiServer = locate('kube-apiserver', env, directories)
    return etcd && apiServer ? { etcd, apiServer } : undefined
  }
  const packages = [`kubernetes-server=${minor}`, `kubernetes-client=${minor}`, 'etcd']
  const servers = await findOrInstall(
    findServers,
    [() => installWithConda(fromConda, packages, installation), () => installEnvtest(fromEnvtest, minor, installation)],
    installation,
    (reasons) =>
      `cannot find or install etcd and kube-apiserver (${reasons}); put micromamba on PATH, or set KUBEBUILDER_ASSETS to a directory that holds both`,
  )

  // Those beside the server have its version.
  const home = dirname(servers.apiServer)
  const nearby = (name: string): string | undefined => locate(name, env, [home, ...directories])
  // Whoever brought their own server may be offline, and its version is not known.
  if (options.needsControllerManager && home === join(fromEnvtest, 'bin') && !nearby('kube-controller-manager')) {
    await installControllerManager(fromRelease, minor, installation).catch((error: unknown) => {
      options.signal?.throwIfAborted()
      installation.report(`Cannot install kube-controller-manager: ${toError(error).message}`)
    })
  }
  return { ...servers, controllerManager: nearby('kube-controller-manager'), kubectl: nearby('kubectl') }
}

/**
 * Resolves to the path of Helm: `TEST_ASSET_HELM`, else the one in `KUBEBUILDER_ASSETS`, the cache or `PATH`.
 * Failing those, installs it into the cache, from conda-forge or else from Helm's own release.
 *
 * @example
 * execFileSync(await ensureHelm(), ['template', 'charts/app'])
 */
export async function ensureHelm(options: InstallOptions = {}): Promise<string> {
  const { env } = process
  const target = join(cacheDirectory(env), 'helm')
  const installation = toInstallation(options, env)
  return findOrInstall(
    () => locate('helm', env, [...searchPath(env, [target]), ...pathDirectories(env)]),
    [() => installWithConda(target, ['kubernetes-helm'], installation), () => installHelm(target, installation)],
    installation,
    (reasons) => `cannot find or install Helm (${reasons}); put helm or micromamba on PATH, or set TEST_ASSET_HELM`,
  )
}
