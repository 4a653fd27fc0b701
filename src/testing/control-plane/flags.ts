import { join } from 'node:path'
import type { InstallOptions } from '../binaries/places.js'
import { LOOPBACK } from './loopback.js'

export interface ClusterOptions extends InstallOptions {
  /**
   * Runs kube-controller-manager, if it is present: all its usual controllers, or those named, such as
   * `['garbagecollector', 'namespace']`. Default false: nothing is garbage-collected, namespaces never finish
   * terminating and have no `default` account.
   */
  readonly controllerManager?: boolean | readonly string[] | undefined
  /** Records requests for `auditLog()`. Default false. */
  readonly audit?: boolean | undefined
  /** More `--name=value` flags for kube-apiserver. Each replaces the default flag of that name. */
  readonly apiServerFlags?: readonly string[] | undefined
  /** Makes pods need an existing account, and mounts its token, as real clusters do. Default false. */
  readonly serviceAccountAdmission?: boolean | undefined
  /** How long each server may take to become ready. Default 120,000. */
  readonly startTimeoutMs?: number | undefined
}

export type ClusterFiles = Record<
  'directory' | 'certificate' | 'key' | 'signingKey' | 'tokens' | 'auditPolicy' | 'auditLog' | 'kubeconfig',
  string
>

export function filesIn(directory: string): ClusterFiles {
  return {
    directory,
    // kube-apiserver writes these two itself. The certificate file holds the CA too.
    certificate: join(directory, 'apiserver.crt'),
    key: join(directory, 'apiserver.key'),
    signingKey: join(directory, 'service-accounts.key'),
    tokens: join(directory, 'tokens.csv'),
    auditPolicy: join(directory, 'audit-policy.json'),
    auditLog: join(directory, 'audit.log'),
    kubeconfig: join(directory, 'kubeconfig'),
  }
}

export function etcdFlags(files: ClusterFiles, name: string, url: string): string[] {
  // A lone member has no peers, so any port will do.
  const peerUrl = `http://${LOOPBACK}:0`
  return [
    `--name=${name}`,
    `--data-dir=${join(files.directory, name)}`,
    `--listen-client-urls=${url}`,
    `--advertise-client-urls=${url}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=${name}=${peerUrl}`,
    // It still waits out an election before it leads.
    '--heartbeat-interval=20',
    '--election-timeout=100',
    '--unsafe-no-fsync',
  ]
}

export function apiServerFlags(files: ClusterFiles, port: number, etcdUrl: string, options: ClusterOptions): string[] {
  const defaults = [
    `--etcd-servers=${etcdUrl}`,
    `--bind-address=${LOOPBACK}`,
    `--advertise-address=${LOOPBACK}`,
    // Endpoints may not hold a loopback address.
    '--endpoint-reconciler-type=none',
    `--secure-port=${port}`,
    `--cert-dir=${files.directory}`,
    `--token-auth-file=${files.tokens}`,
    '--authorization-mode=RBAC',
    '--service-account-issuer=https://kubernetes.default.svc.cluster.local',
    `--service-account-key-file=${files.signingKey}`,
    `--service-account-signing-key-file=${files.signingKey}`,
    '--service-cluster-ip-range=10.0.0.0/16',
    '--allow-privileged=true',
    ...(options.serviceAccountAdmission ? [] : ['--disable-admission-plugins=ServiceAccount']),
    ...(options.audit
      ? [`--audit-policy-file=${files.auditPolicy}`, `--audit-log-path=${files.auditLog}`, '--audit-log-maxsize=100000']
      : []),
  ]
  const extra = options.apiServerFlags ?? []
  const replaced = new Set(extra.map((flag) => flag.split('=')[0]))
  return [...defaults.filter((flag) => !replaced.has(flag.split('=')[0])), ...extra]
}

export function controllerManagerFlags(files: ClusterFiles, port: number, controllers: readonly string[]): string[] {
  return [
    `--kubeconfig=${files.kubeconfig}`,
    `--controllers=${controllers.join(',')}`,
    `--bind-address=${LOOPBACK}`,
    `--secure-port=${port}`,
    `--tls-cert-file=${files.certificate}`,
    `--tls-private-key-file=${files.key}`,
    `--root-ca-file=${files.certificate}`,
    `--service-account-private-key-file=${files.signingKey}`,
    // The default is a system directory, which it would create.
    `--flex-volume-plugin-dir=${join(files.directory, 'volume-plugins')}`,
    '--leader-elect=false',
    '--kube-api-qps=500',
    '--kube-api-burst=1000',
  ]
}
