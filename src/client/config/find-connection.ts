import { existsSync, readFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { delimiter, join } from 'node:path'
import type { Clock } from '../../core/clock.js'
import { ConfigError, toError } from '../../core/errors.js'
import { readBearer, rereadCredentials } from './credentials.js'
import { parseKubeconfig, readKubeconfig } from './kubeconfig-file.js'
import { type Connection, connectionOf, parseServer } from './kubeconfig.js'
import { rereadAuthorities } from '../../support/authorities.js'
import type { ConnectOptions } from '../types.js'

export interface Surroundings {
  readonly env: NodeJS.ProcessEnv
  readonly home: string
  /** Where the kubelet mounts a pod's account. */
  readonly accountDirectory: string
}

export function processSurroundings(): Surroundings {
  return { env: process.env, home: homedir(), accountDirectory: '/var/run/secrets/kubernetes.io/serviceaccount' }
}

function inCluster(host: string, { env, accountDirectory }: Surroundings, clock: Clock): Connection {
  const read = (name: string): string => {
    try {
      return readFileSync(join(accountDirectory, name), 'utf8')
    } catch (error) {
      const fix = 'set automountServiceAccountToken, or pass a kubeconfig'
      throw new ConfigError(`cannot read the pod's service account (${toError(error).message}): ${fix}`)
    }
  }
  const address = `${host.includes(':') ? `[${host}]` : host}:${env.KUBERNETES_SERVICE_PORT ?? 443}`
  const readToken = async (): Promise<{ authorization: string }> => ({
    authorization: await readBearer(join(accountDirectory, 'token')),
  })
  return {
    endpoint: {
      url: parseServer(address, 'KUBERNETES_SERVICE_HOST'),
      authorities: rereadAuthorities(() => read('ca.crt')),
    },
    credentials: rereadCredentials(readToken, clock),
    headers: {},
    namespace: read('namespace').trim(),
  }
}

/** Looks at the options, then `KUBECONFIG`, then the home kubeconfig, then the pod's own account. */
export function findConnection(options: ConnectOptions, surroundings: Surroundings, clock: Clock): Connection {
  const { env, home } = surroundings
  if (options.untrustedKubeconfig !== undefined) {
    return connectionOf(
      parseKubeconfig(options.untrustedKubeconfig, 'the kubeconfig', undefined),
      options.context,
      clock,
    )
  }
  const listed = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? []
  const candidates = listed.length ? listed : [join(home, '.kube', 'config')]
  const paths = options.kubeconfig ? [options.kubeconfig] : candidates.filter((path) => existsSync(path))
  if (paths.length) return connectionOf(paths.flatMap(readKubeconfig), options.context, clock)
  // Falling through from a mistyped KUBECONFIG would act on another cluster, as another account.
  if (listed.length) throw new ConfigError(`KUBECONFIG names no file that exists (${env.KUBECONFIG}): fix or unset it`)
  if (env.KUBERNETES_SERVICE_HOST) return inCluster(env.KUBERNETES_SERVICE_HOST, surroundings, clock)
  if (!options.server) {
    throw new ConfigError('no cluster is configured: pass a kubeconfig, set KUBECONFIG, or run inside a pod')
  }
  const endpoint = { url: parseServer(options.server, 'the server option') }
  return { endpoint, credentials: { current: () => ({}) }, headers: {}, namespace: 'default' }
}
