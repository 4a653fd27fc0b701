import { readFile } from 'node:fs/promises'

export interface AuditEntry {
  /** Such as `admin` or `system:serviceaccount:team-a:deployer`; empty when authentication failed. */
  readonly user: string
  readonly impersonatedUser: string | undefined
  readonly userAgent: string | undefined
  /** An RBAC verb: `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`. */
  readonly verb: string
  readonly uri: string
  /** Absent for the core group. */
  readonly apiGroup?: string | undefined
  /** The plural, such as `configmaps`. Absent for discovery and other non-resource requests. */
  readonly resource: string | undefined
  readonly subresource: string | undefined
  readonly namespace: string | undefined
  readonly name: string | undefined
  readonly code: number | undefined
  /** A watch is recorded when it starts and again when it ends; other requests once, as `ResponseComplete`. */
  readonly stage: 'ResponseStarted' | 'ResponseComplete' | 'Panic'
}

interface AuditEvent extends Pick<AuditEntry, 'verb' | 'stage' | 'userAgent'> {
  readonly requestURI: string
  readonly user: { readonly username?: string }
  readonly impersonatedUser?: { readonly username?: string }
  readonly objectRef?: Partial<Pick<AuditEntry, 'apiGroup' | 'resource' | 'subresource' | 'namespace' | 'name'>>
  readonly responseStatus?: { readonly code?: number }
}

export const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'None', users: ['system:apiserver'] },
    { level: 'None', nonResourceURLs: ['/readyz'] },
    { level: 'Metadata' },
  ],
}

export async function readAuditLog(path: string): Promise<AuditEntry[]> {
  // The last piece is empty, or a line that is still being written.
  const lines = (await readFile(path, 'utf8')).split('\n').slice(0, -1)
  return lines.map((line) => {
    const event = JSON.parse(line) as AuditEvent
    return {
      user: event.user.username ?? '',
      impersonatedUser: event.impersonatedUser?.username,
      userAgent: event.userAgent,
      verb: event.verb,
      uri: event.requestURI,
      apiGroup: event.objectRef?.apiGroup,
      resource: event.objectRef?.resource,
      subresource: event.objectRef?.subresource,
      namespace: event.objectRef?.namespace,
      name: event.objectRef?.name,
      code: event.responseStatus?.code,
      stage: event.stage,
    }
  })
}
