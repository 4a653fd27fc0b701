import { parseExactly, stringifyExactly } from '../../../index.js'
import type { Mutable } from '../../../index.js'
import { ADOPT, DROP_UNKNOWN_FIELDS } from '../deploy/permits.js'
import { PackageError, unsupported } from '../errors.js'
import type { Package, PackageInstall } from '../kinds.js'
import type { AppSpec } from '../schemas.js'

const EXTENSIONS = 'ext.packaging.carvel.dev/'
export const MANUALLY_CONTROLLED = `${EXTENSIONS}manually-controlled`
export const REF_NAME = 'packaging.carvel.dev/package-ref-name'

type Draft = Mutable<AppSpec>

const PASSED_ON = [ADOPT, DROP_UNKNOWN_FIELDS, 'packages.kube-deputy.dev/helm-lookup']
/** Lists those that came from the install, and so go when it drops them. Others were put on the App itself. */
const FROM_INSTALL = 'packages.kube-deputy.dev/from-install'

/** All the annotations that the App should have, given those that it has. */
export function appAnnotations(
  install: PackageInstall,
  { spec }: Package,
  present: Readonly<Record<string, string>> = {},
): Record<string, string> {
  const former = [FROM_INSTALL, ...(present[FROM_INSTALL]?.split(',') ?? [])]
  const passed = Object.entries(install.metadata.annotations ?? {}).filter(([key]) => PASSED_ON.includes(key))
  return {
    ...Object.fromEntries([...Object.entries(present).filter(([key]) => !former.includes(key)), ...passed]),
    ...(passed.length > 0 && { [FROM_INSTALL]: passed.map(([key]) => key).join(',') }),
    [REF_NAME]: spec.refName,
    'packaging.carvel.dev/package-version': spec.version,
  }
}

/** The Package's template with the install's identity, switches, values and extensions. */
export function desiredSpec(install: PackageInstall, chosen: Package, defaultSyncPeriod: string): AppSpec {
  const { fetch, template, deploy } = structuredClone(chosen.spec.template.spec) as Draft
  const { serviceAccountName, cluster, defaultNamespace, paused, canceled, noopDelete, syncPeriod } = install.spec
  const draft: Draft = { fetch, template, deploy }
  const extensions = Object.entries(install.metadata.annotations ?? {})
    .flatMap(([key, value]) => (key.startsWith(EXTENSIONS) ? [[key.slice(EXTENSIONS.length), value] as const] : []))
    .sort(([a], [b]) => (a < b ? -1 : 1))
  // Before the values, which therefore win over those of an extension.
  for (const [key, value] of extensions) extend(draft, key, value)
  addValues(
    draft,
    install,
    extensions.some(([key]) => key === 'ytt-data-values-overlays'),
  )
  const own = { serviceAccountName, cluster, defaultNamespace, paused: paused || undefined, canceled, noopDelete }
  // Through JSON, so that it compares equal to what the server stores.
  return parseExactly(stringifyExactly({ ...draft, ...own, syncPeriod: syncPeriod || defaultSyncPeriod })) as AppSpec
}

/** The Secrets that an install names itself, and that admission has therefore held its author to. */
export function secretsNamedBy({ metadata, spec }: PackageInstall): string[] {
  const extensions = Object.entries(metadata.annotations ?? {}).filter(
    ([key]) => key.startsWith(EXTENSIONS) && key.includes('-secret-name'),
  )
  return [
    ...(spec.values ?? []).flatMap(({ secretRef }) => secretRef?.name ?? []),
    ...extensions.map(([, name]) => name),
  ]
}

function addValues(draft: Draft, { spec }: PackageInstall, asOverlays: boolean): void {
  const sources = (spec.values ?? []).map(({ secretRef }) => {
    if (!secretRef) throw new PackageError('an entry of spec.values has no secretRef')
    return { secretRef: { name: secretRef.name, key: secretRef.key } }
  })
  if (sources.length === 0) return
  const { ytt, helmTemplate } = draft.template?.find((step) => step.ytt ?? step.helmTemplate) ?? {}
  const step = ytt ?? helmTemplate ?? draft.template?.find(({ cue }) => cue)?.cue
  if (!step)
    throw new PackageError('spec.values is set, but the Package has no ytt, helmTemplate or cue step to take them')
  if (ytt && asOverlays) ((ytt.inline ??= {}).pathsFrom ??= []).push(...sources)
  else (step.valuesFrom ??= []).push(...sources)
}

function extend({ fetch, template }: Draft, key: string, value: string): void {
  const need = <T>(part: T | undefined, what: string): T => {
    if (!part) throw new PackageError(`the annotation ${EXTENSIONS}${key} is set, but the Package has no ${what}`)
    return part
  }
  const secretRef = { name: value }
  const index = /^fetch-(\d+)-secret-name$/.exec(key)?.[1]
  const helmField = (['name', 'namespace'] as const).find((field) => key === `helm-template-${field}`)
  const helm = template?.find((step) => step.helmTemplate)?.helmTemplate

  if (index !== undefined) {
    const { http, git, image, imgpkgBundle, helmChart } = fetch?.[Number(index)] ?? {}
    const source = http ?? git ?? image ?? imgpkgBundle ?? helmChart?.repository
    need(source, `entry at fetch[${index}] that takes a login`).secretRef = secretRef
  } else if (/^ytt-paths-from-secret-name(\.|$)/.test(key)) {
    const inline = (need(template?.find((step) => step.ytt)?.ytt, 'ytt step').inline ??= {})
    inline.pathsFrom = [...(inline.pathsFrom ?? []), { secretRef }]
  } else if (/^helm-template-values-from-secret-name(\.|$)/.test(key)) {
    const step = need(helm, 'helmTemplate step')
    step.valuesFrom = [...(step.valuesFrom ?? []), { secretRef }]
  } else if (helmField) {
    need(helm, 'helmTemplate step')[helmField] = value
  } else if (key !== 'ytt-data-values-overlays') {
    throw unsupported(`the annotation ${EXTENSIONS}${key} on a PackageInstall`)
  }
}
