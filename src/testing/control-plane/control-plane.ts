import { generateKeyPairSync, randomBytes } from 'node:crypto'
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { DeputyError, TimeoutError } from '../../core/errors.js'
import { AUDIT_POLICY } from '../audit.js'
import { type Binaries, ensureBinaries } from '../binaries/ensure.js'
import { toInstallation } from '../binaries/places.js'
import { eventually } from '../../support/eventually.js'
import { type Access, writeKubeconfig } from '../kubeconfig.js'
import { lastWords, type Program, supervise, type Supervisor } from '../supervisor.js'
import {
  apiServerFlags,
  type ClusterFiles,
  type ClusterOptions,
  controllerManagerFlags,
  etcdFlags,
  filesIn,
} from './flags.js'
import { type LaggingLink, startLaggingLink } from './lag.js'
import { call, freePort, LOOPBACK } from './loopback.js'

/** A further API server on the same etcd, with the same certificate. */
export interface SecondApiServer {
  readonly url: string
  /**
   * From now on it hears this late of changes to roles, bindings and service accounts. 0 ends that.
   *
   * @example
   * second.lag(5000)
   */
  lag(ms: number): void
}

const LAGGING = [
  '/serviceaccounts',
  ...['roles', 'rolebindings', 'clusterroles', 'clusterrolebindings'].map(
    (name) => `rbac.authorization.k8s.io/${name}`,
  ),
]

export interface ControlPlane {
  readonly admin: Access
  readonly etcdUrl: string
  readonly files: ClusterFiles
  readonly binaries: Binaries
  restartApiServer(whileDown?: () => unknown): Promise<void>
  addApiServer(): Promise<SecondApiServer>
  /** Copies etcd's data, and resolves to the function that puts the copy back. Both restart the servers. */
  backUp(): Promise<() => Promise<void>>
  stop(): Promise<void>
}

/** The processes of a cluster, without any client. */
export async function startControlPlane(options: ClusterOptions): Promise<ControlPlane> {
  options.signal?.throwIfAborted()
  const binaries = await ensureBinaries({ ...options, needsControllerManager: controllersOf(options).length > 0 })
  const files = filesIn(mkdtempSync(join(tmpdir(), 'kube-deputy-')))
  const supervisor = supervise(files.directory)
  try {
    return await startServers(supervisor, binaries, files, options)
  } catch (error) {
    await supervisor.stop()
    throw error
  }
}

async function startServers(
  supervisor: Supervisor,
  binaries: Binaries,
  files: ClusterFiles,
  options: ClusterOptions,
): Promise<ControlPlane> {
  const token = writeInputs(files)
  const readCa = (): string => readFileSync(files.certificate, 'utf8')
  // Collecting garbage less often shortens the start, at the price of memory.
  const env = { GOGC: '400', ...withoutEtcdSettings(process.env), NO_PROXY: unproxied(process.env) }

  options.onProgress?.('Starting etcd and kube-apiserver')
  const etcdName = `etcd-${randomBytes(8).toString('hex')}`
  let etcd: Program
  const startEtcd = async (url: string, waiting: ClusterOptions): Promise<string> => {
    etcd = supervisor.run(binaries.etcd, etcdFlags(files, etcdName, url), env)
    // The name tells this etcd from another cluster's that won the port.
    await ready(etcd, waiting, async () =>
      (await call(`${url}/v3/cluster/member/list`, { body: {} })).includes(etcdName),
    )
    return url
  }
  const etcdUrl = await onFreePort((port) => startEtcd(`http://${LOOPBACK}:${port}`, options))

  const runApiServer = async (port: number, waiting: ClusterOptions, flags: string[] = []): Promise<Program> => {
    const program = supervisor.run(
      binaries.apiServer,
      [...apiServerFlags(files, port, etcdUrl, options), ...flags],
      env,
    )
    await ready(program, waiting, async () => {
      for (const path of ['/readyz', '/api/v1/namespaces/default']) {
        await call(`https://${LOOPBACK}:${port}${path}`, { ca: readCa(), token })
      }
    })
    return program
  }
  let apiServer: Program
  const startApiServer = async (port: number, waiting: ClusterOptions): Promise<number> => {
    apiServer = await runApiServer(port, waiting)
    return port
  }
  const port = await onFreePort((candidate) => startApiServer(candidate, options))
  const admin = { url: `https://${LOOPBACK}:${port}`, ca: readCa(), token }
  writeKubeconfig(files.kubeconfig, admin)

  const controllers = controllersOf(options)
  const { controllerManager } = binaries
  if (controllers.length > 0 && controllerManager) {
    options.onProgress?.('Starting kube-controller-manager')
    await onFreePort(async (healthPort) => {
      const program = supervisor.run(controllerManager, controllerManagerFlags(files, healthPort, controllers), env)
      await ready(program, options, () => call(`https://${LOOPBACK}:${healthPort}/healthz`, { ca: admin.ca }))
    })
  } else if (controllers.length > 0) {
    const { report } = toInstallation(options, env)
    report('No kube-controller-manager was found, so no controllers run; set TEST_ASSET_KUBE_CONTROLLER_MANAGER')
  }

  const restarting = { startTimeoutMs: options.startTimeoutMs }
  async function restartApiServer(whileDown?: () => unknown): Promise<void> {
    await apiServer.kill()
    try {
      await whileDown?.()
    } finally {
      await startApiServer(port, restarting)
    }
  }
  const copyWhileDown = (from: string, to: string): Promise<void> =>
    restartApiServer(async () => {
      // Defragmenting commits what etcd still has only in memory.
      await call(`${etcdUrl}/v3/maintenance/defragment`, { body: {} })
      await etcd.kill()
      rmSync(to, { recursive: true, force: true })
      cpSync(from, to, { recursive: true })
      await startEtcd(etcdUrl, restarting)
    })

  const links: LaggingLink[] = []
  async function addApiServer(): Promise<SecondApiServer> {
    const link = await startLaggingLink(etcdUrl)
    links.push(link)
    const overrides = `--etcd-servers-overrides=${LAGGING.map((resource) => `${resource}#${link.url}`).join(',')}`
    return onFreePort(async (own) => {
      await runApiServer(own, restarting, [overrides])
      return { url: `https://${LOOPBACK}:${own}`, lag: (ms) => void (link.lagMs = ms) }
    })
  }

  return {
    admin,
    etcdUrl,
    files,
    binaries,
    restartApiServer,
    addApiServer,
    async backUp() {
      const data = join(files.directory, etcdName)
      const copy = mkdtempSync(join(files.directory, 'backup-'))
      await copyWhileDown(data, copy)
      return () => copyWhileDown(copy, data)
    },
    stop: () => supervisor.stop().finally(() => links.forEach((link) => link.close())),
  }
}

function controllersOf({ controllerManager }: ClusterOptions): readonly string[] {
  return controllerManager === true ? ['*'] : controllerManager || []
}

/** Writes the files that kube-apiserver reads, and returns the administrator's token. */
function writeInputs(files: ClusterFiles): string {
  const token = randomBytes(24).toString('hex')
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' })
  writeFileSync(files.signingKey, privateKey.export({ type: 'sec1', format: 'pem' }))
  writeFileSync(files.tokens, `${token},admin,admin,system:masters\n`)
  writeFileSync(files.auditPolicy, JSON.stringify(AUDIT_POLICY))
  writeFileSync(files.auditLog, '')
  return token
}

/** etcd reads its flags from the environment too, and exits when one is set twice. */
function withoutEtcdSettings(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const isSetting = (name: string): boolean => name.startsWith('ETCD_') && name !== 'ETCD_UNSUPPORTED_ARCH'
  return Object.fromEntries(Object.entries(env).filter(([name]) => !isSetting(name)))
}

/** kube-apiserver would send a call to a webhook's Service to `HTTPS_PROXY`, which knows nothing of this cluster. */
function unproxied(env: NodeJS.ProcessEnv): string {
  return [env.NO_PROXY || env.no_proxy, '.svc'].filter(Boolean).join(',')
}

class PortTakenError extends DeputyError {}

async function onFreePort<T>(start: (port: number) => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await start(await freePort())
    } catch (error) {
      if (!(error instanceof PortTakenError) || tries === 5) throw error
    }
  }
}

async function ready(program: Program, options: ClusterOptions, check: () => Promise<unknown>): Promise<void> {
  const { signal, startTimeoutMs: timeoutMs = 120_000 } = options
  const died = new AbortController()
  void program.exited.then((outcome) => died.abort(outcome))
  try {
    const signals = signal ? [signal, died.signal] : [died.signal]
    await eventually(check, { timeoutMs, intervalMs: 50, signal: AbortSignal.any(signals) })
  } catch (error) {
    signal?.throwIfAborted()
    if (error instanceof TimeoutError) throw new TimeoutError(`${program.name} is not ready, ${error.message}`)
    const Failure = /address already in use|Only one usage/.test(program.output()) ? PortTakenError : DeputyError
    throw new Failure(`${program.name} exited (${await program.exited}) while starting: ${lastWords(program)}`)
  }
}
