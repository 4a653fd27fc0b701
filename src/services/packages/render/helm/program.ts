import { readdir, readFile, rm, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { PackageError } from '../../errors.js'
import { LIMITS, sizeText } from '../../limits.js'
import type { Sandbox } from '../../sandbox.js'
import { type Room, roomFor } from '../../step.js'
import type { NamedFile } from '../manifests.js'
import { type Capabilities, type Gateway, withGateway } from './gateway.js'

export interface HelmOutput {
  /** What each template put out, by its path in the chart. */
  readonly files: readonly NamedFile[]
  readonly stderr: string
}

const PROBE = `capabilities: {{ with .Capabilities }}{{ $v := .KubeVersion -}}
{{ dict "apis" .APIVersions "version" (dict "gitVersion" $v.Version "major" $v.Major "minor" $v.Minor) | toJson }}{{ end }}`

/** What Helm makes of these flags and of its own defaults, when it has no server. */
export async function readCapabilities(sandbox: Sandbox, flags: readonly string[]): Promise<Capabilities> {
  await sandbox.write('probe', [
    ['Chart.yaml', 'apiVersion: v2\nname: probe\nversion: 1.0.0\n'],
    ['templates/probe.yaml', PROBE],
  ])
  const { stdout } = await sandbox.run('helm', ['template', ...flags, './probe'])
  return JSON.parse(/^capabilities: (.*)$/m.exec(stdout.toString())?.[1] ?? '') as Capabilities
}

/** Deep enough that a chart named ".." stays within it. */
const OUTPUT = 'output/charts'
/** It is about installing the CRDs, which Helm is not asked to do. */
const CRD_WARNING = /^.*subcharts contains CRDs\. Rendering may fail.*$\n?/m

/** Runs `helm template` once, with the gateway for its cluster. */
export function template(sandbox: Sandbox, args: readonly string[], gateway: Gateway, room: Room): Promise<HelmOutput> {
  return withGateway(gateway, async (server) => {
    const kubeconfig = {
      'current-context': 'app',
      contexts: [{ name: 'app', context: { cluster: 'app' } }],
      clusters: [{ name: 'app', cluster: { server } }],
    }
    await sandbox.write('', [['kubeconfig', JSON.stringify(kubeconfig)]])
    await rm(join(sandbox.root, 'output'), { recursive: true, force: true })
    await sandbox.write(OUTPUT, [])
    // With its output in files, Helm has no objects that it would want to check against the server.
    const flags = ['--dry-run=server', '--kubeconfig=kubeconfig', `--output-dir=${OUTPUT}`]
    const { stderr } = await sandbox.run('helm', ['template', ...flags, '--disable-openapi-validation', ...args], {
      diskBytes: 3 * LIMITS.unpackedBytes,
    })
    return { files: await readOutput(join(sandbox.root, 'output'), room), stderr: stderr.replace(CRD_WARNING, '') }
  })
}

async function readOutput(directory: string, room: Room): Promise<NamedFile[]> {
  const files: NamedFile[] = []
  let bytes = 0
  for (const path of (await readdir(directory, { recursive: true })).sort()) {
    const file = await stat(join(directory, path))
    if (!file.isFile()) continue
    if ((bytes += file.size) > LIMITS.outputBytes) {
      throw new PackageError(`helm went past the limit of ${sizeText(LIMITS.outputBytes)} of output`)
    }
    await roomFor(room, 'outputBytes', bytes)
    files.push([path.replace(/^charts\/[^/]+\//, ''), await readFile(join(directory, path))])
  }
  const isCrd = ([path]: NamedFile): number => Number(/(^|\/)crds\//.test(path))
  return files.sort((a, b) => isCrd(b) - isCrd(a))
}
