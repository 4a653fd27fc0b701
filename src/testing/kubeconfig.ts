import { writeFileSync } from 'node:fs'
import { stringify } from 'yaml'

export interface Access {
  readonly url: string
  readonly ca: string
  readonly token: string
  readonly namespace?: string
}

/** Writes a kubeconfig that refers to no other file. */
export function writeKubeconfig(path: string, { url, ca, token, namespace }: Access): void {
  const name = 'kube-deputy'
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster: { server: url, 'certificate-authority-data': Buffer.from(ca).toString('base64') } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
  }
  writeFileSync(path, stringify(config, { lineWidth: 0 }), { mode: 0o600 })
}
