import { chmod, mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { parse } from 'yaml'
import { DeputyError } from '../../core/errors.js'
import { installOnce } from './install.js'
import type { Installation } from './places.js'
import { fetchText, saveVerified, unpackVerified, withChecksumFile } from './verified.js'

const ENVTEST_INDEX = 'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml'
const KUBERNETES_SITE = 'https://dl.k8s.io'
const HELM_SITE = 'https://get.helm.sh'
export const HELM_VERSION = 'v4.2.0'

interface Archive {
  readonly hash: string
  readonly selfLink: string
}

/** Picks the newest stable patch of a minor version that has an archive for the platform. */
export function chooseArchive(index: string, minor: string, platform: string): Archive {
  const parsed = parse(index) as { releases?: Record<string, Record<string, Partial<Archive>> | null> } | null
  const releases = parsed?.releases ?? {}
  const patchOf = (version: string): number => Number(version.slice(`v${minor}.`.length))
  const versions = Object.keys(releases)
    .filter((version) => version.startsWith(`v${minor}.`) && Number.isInteger(patchOf(version)))
    .sort((a, b) => patchOf(b) - patchOf(a))
  for (const version of versions) {
    const { hash, selfLink } = releases[version]?.[`envtest-${version}-${platform}.tar.gz`] ?? {}
    if (typeof hash === 'string' && typeof selfLink === 'string') return { hash, selfLink }
  }
  throw new DeputyError(`the envtest index has no release of ${minor} for ${platform}`)
}

export function goPlatform(): string {
  const names: Record<string, string> = { win32: 'windows', x64: 'amd64', ppc64: 'ppc64le' }
  return [process.platform, process.arch].map((name) => names[name] ?? name).join('-')
}

function siteOf(mirror: string | undefined, official: string): string {
  return (mirror || official).replace(/\/+$/, '')
}

/** Installs etcd, kube-apiserver and kubectl from the envtest release into `target/bin`. */
export function installEnvtest(target: string, minor: string, installation: Installation): Promise<void> {
  return installOnce(target, installation, async (staged) => {
    const index = await fetchText(installation.env.KUBE_DEPUTY_ENVTEST_INDEX || ENVTEST_INDEX, installation)
    const { selfLink: url, hash: checksum } = chooseArchive(index, minor, goPlatform())
    const programs = ['etcd', 'kube-apiserver', 'kubectl']
    await unpackVerified({ url, checksum, algorithm: 'SHA-512' }, programs, staged, installation)
  })
}

/** Installs the newest kube-controller-manager of a minor version, which the envtest release lacks. */
export async function installControllerManager(
  target: string,
  minor: string,
  installation: Installation,
): Promise<void> {
  if (process.platform !== 'linux') throw new DeputyError('Kubernetes releases it for Linux only')
  const releases = `${siteOf(installation.env.KUBE_DEPUTY_KUBERNETES_MIRROR, KUBERNETES_SITE)}/release`
  await installOnce(target, installation, async (staged) => {
    const marker = `${releases}/stable-${minor}.txt`
    const version = (await fetchText(marker, installation)).trim()
    if (!/^v\d+\.\d+\.\d+$/.test(version)) throw new DeputyError(`${marker} holds no version`)
    const url = `${releases}/${version}/bin/${goPlatform().replace('-', '/')}/kube-controller-manager`
    const file = join(staged, 'bin', 'kube-controller-manager')
    await mkdir(join(staged, 'bin'), { recursive: true })
    await saveVerified(await withChecksumFile(url, '.sha256', installation), file, installation)
    await chmod(file, 0o755)
  })
}

export function installHelm(target: string, installation: Installation): Promise<void> {
  const site = siteOf(installation.env.KUBE_DEPUTY_HELM_MIRROR, HELM_SITE)
  return installOnce(target, installation, async (staged) => {
    const archive = await withChecksumFile(
      `${site}/helm-${HELM_VERSION}-${goPlatform()}.tar.gz`,
      '.sha256sum',
      installation,
    )
    await unpackVerified(archive, ['helm'], staged, installation)
  })
}
