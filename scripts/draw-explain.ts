// Draws the README's picture from a real `deputy explain run`, on the mirror example.
import { execFile } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { promisify } from 'node:util'
import { createManager } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { settled, startCluster, until } from 'kube-deputy/testing'
import { Mirror, addMirrorController } from '../examples/mirror/mirror.js'

const COLUMN_WIDTH = 8.45
const LINE_HEIGHT = 19
const MARGIN = 18

function terminalSvg(text: string): string {
  const lines = text.trimEnd().split('\n')
  const width = Math.ceil(Math.max(...lines.map((line) => line.length)) * COLUMN_WIDTH) + 2 * MARGIN
  const height = lines.length * LINE_HEIGHT + 2 * MARGIN
  const rows = lines.map((line, index) => {
    const colour = index === 0 ? '#7ee787' : /^\s+cause/.test(line) ? '#ffd866' : '#e6edf3'
    const escaped = line.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll(' ', '&#160;')
    return `<text x="${MARGIN}" y="${MARGIN + 14 + index * LINE_HEIGHT}" fill="${colour}">${escaped}</text>`
  })
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="14">`,
    '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>',
    ...rows,
    '</svg>\n',
  ].join('\n')
}

const cluster = await startCluster()
const { client } = cluster
const manager = createManager({ name: 'mirror', client, debug: { port: 0 } })
try {
  await cluster.install(Mirror)
  const namespace = await cluster.createNamespace('team-a')
  const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list', 'watch', 'create', 'patch'] }]
  await cluster.createAccount({ namespace, name: 'copier', rules })
  addMirrorController(manager)
  await manager.start()

  const from = { namespace, name: 'source' }
  const copy = { namespace, name: 'copy' }
  async function copied(colour: string): Promise<void> {
    await until(async () => (await client.get(ConfigMap, copy))?.data?.colour === colour)
    await settled(manager)
  }
  await client.create(ConfigMap, { metadata: from, data: { colour: 'red' } })
  await client.create(Mirror, { metadata: copy, spec: { serviceAccountName: 'copier', from } })
  await copied('red')
  await client.patch(ConfigMap, from, { data: { colour: 'blue' } })
  await copied('blue')

  const url = `http://127.0.0.1:${manager.stats().debugPort}`
  const command = ['explain', 'run', 'mirror/copy', '-n', namespace, '--url', url]
  const { stdout } = await promisify(execFile)('npx', ['tsx', 'src/cli/main.ts', ...command])
  writeFileSync('docs/explain-run.svg', terminalSvg(`$ deputy ${command.join(' ')}\n${stdout}`))
} finally {
  await manager.stop()
  await cluster.stop()
}
