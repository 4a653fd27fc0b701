import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { eventually } from 'kube-deputy/testing'
import { expect } from 'vitest'
import { client, cluster, run, scratch } from './cluster.js'
import { SOURCES_IMAGE } from './images.js'
import { startPod } from './pods.js'

const SERVE = `set -e
git init -q -b main /srv/repository && cd /srv/repository
printf %s "$MANIFEST" >a.yaml && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a
mkdir -m 700 -p /root/.ssh && echo "command=\\"git-upload-pack /srv/repository\\" $CLIENT_KEY" >/root/.ssh/authorized_keys
dropbearkey -t ed25519 -f /root/host-key | grep ^ssh-
dropbear -s -r /root/host-key
exec git daemon --verbose --export-all --base-path=/srv`

/** Starts a pod that serves one repository with that manifest. Resolves to its URLs, and the data of a Secret for ssh. */
export async function startGitServer(manifest) {
  const keyFile = join(scratch, 'ssh-client')
  await run('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', keyFile])
  const env = [
    { name: 'MANIFEST', value: manifest },
    { name: 'CLIENT_KEY', value: readFileSync(`${keyFile}.pub`, 'utf8').trim() },
  ]
  const pod = await startPod({
    metadata: { namespace: await cluster.createNamespace(), name: 'git' },
    spec: {
      terminationGracePeriodSeconds: 1,
      containers: [{ name: 'git', image: SOURCES_IMAGE, command: ['sh', '-c', SERVE], env }],
    },
  })
  await eventually(async () => expect(await client.logs(pod)).toContain('Ready to rumble'))
  const [hostKey] = /^ssh-ed25519 \S+/m.exec(await client.logs(pod))
  const { podIP } = pod.status
  return {
    gitUrl: `git://${podIP}/repository`,
    sshUrl: `ssh://root@${podIP}/srv/repository`,
    sshLogin: { 'ssh-privatekey': readFileSync(keyFile, 'utf8'), 'ssh-knownhosts': `${podIP} ${hostKey}\n` },
  }
}
