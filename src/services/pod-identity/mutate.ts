import { type PatchOperation, jsonEqual, jsonPointer } from '../../index.js'
import type { Container, EnvVar } from '../../kinds/index.js'
import type { ReviewedPod } from './pod-shape.js'
import type { Additions, Files, Volume } from './provider.js'
import { cleanPath, holdsSame, usableName } from './volumes.js'

/** The API server takes no larger request, so no larger pod exists. */
const LARGEST_POD = 3 * 2 ** 20
/** The JSON around a variable's or a mount's two texts is a little more than this. */
const BYTES_AROUND = 22
const BARE: Container = { name: '' }

/** Some files, under the name that their volume has in this pod. */
interface Placed {
  readonly files: Files
  readonly name: string
  isNeeded: boolean
}

interface Plan {
  readonly additions: Additions
  readonly placed: readonly Placed[]
  /** The name of its set-up container in this pod, which gets no other identity. */
  readonly setUpName: string | undefined
}

/** Whether the additions alone would make the pod too large to store. Building them could take gigabytes. */
export function outgrows({ spec }: ReviewedPod, all: readonly Additions[]): boolean {
  let bytes = 0
  for (const { variables, files } of all) {
    for (const { name, value = '' } of variables(BARE, [])) bytes += BYTES_AROUND + name.length + value.length
    for (const { volume, mountPath } of files) bytes += BYTES_AROUND + volume.name.length + mountPath.length
  }
  return bytes * ((spec.containers?.length ?? 0) + (spec.initContainers?.length ?? 0)) > LARGEST_POD
}

/** Whether it is the set-up container, from an earlier pass or from the original webhook. */
export function isSetUp({ env }: Container, setUp: Container): boolean {
  return env?.some(({ name }) => name === setUp.env?.[0]?.name) ?? false
}

/** Gathers the patch for all of a pod's identities. Its paths are those of the pod as it came. */
class Mutation {
  readonly operations: PatchOperation[] = []
  private readonly volumes: ReadonlyMap<string, Volume>
  private readonly plans: readonly Plan[]

  constructor(
    private readonly pod: ReviewedPod,
    all: readonly Additions[],
    private readonly warnings: string[],
  ) {
    this.volumes = new Map(pod.spec.volumes?.map((volume) => [volume.name, volume]))
    this.plans = all.map((additions) => this.plan(additions))
  }

  build(): PatchOperation[] {
    const { initContainers, containers } = this.pod.spec
    initContainers?.forEach((container, at) => this.serve(container, `/spec/initContainers/${at}`))
    containers?.forEach((container, at) => this.serve(container, `/spec/containers/${at}`))
    // Last, since it moves the others.
    const first = this.plans.flatMap((plan) => this.newSetUp(plan) ?? [])
    this.insert('/spec/initContainers', initContainers, first, '0')
    this.addVolumes()
    this.addMetadata()
    return this.operations
  }

  private plan(additions: Additions): Plan {
    const placed = additions.files.map((files) => {
      const name = usableName(files.volume.name, this.volumes, (own) => holdsSame(own, files.volume))
      // As in the originals, a volume of the usual name is added even if no container is served.
      return { files, name, isNeeded: name === files.volume.name }
    })
    const { setUp } = additions
    if (!setUp) return { additions, placed, setUpName: undefined }
    const { initContainers, containers } = this.pod.spec
    const byName = new Map([...(initContainers ?? []), ...(containers ?? [])].map((own) => [own.name, own]))
    const setUpName = usableName(setUp.name, byName, (own) => isSetUp(own, setUp) && !containers?.includes(own))
    return { additions, placed, setUpName }
  }

  private serve(container: Container, path: string): void {
    const variables: EnvVar[] = []
    const mounts: object[] = []
    const owner = this.plans.find(({ setUpName }) => setUpName !== undefined && setUpName === container.name)
    for (const { additions, placed } of owner ? [owner] : this.plans) {
      if (!owner && !additions.serves(container)) continue
      const wanted = owner ? (additions.setUp?.env ?? []) : additions.variables(container, this.warnings)
      for (const variable of wanted) {
        const at = container.env?.findLastIndex(({ name }) => name === variable.name) ?? -1
        if (at === -1) variables.push(variable)
        else this.replaceVariable(container, `${path}/env/${at}`, container.env?.[at], variable, !owner)
      }
      for (const each of placed) if (this.mayMount(container, each)) mounts.push(mountOf(each))
    }
    this.insert(`${path}/env`, container.env, variables, '-')
    this.insert(`${path}/volumeMounts`, container.volumeMounts, mounts, '-')
    // Its image stays, which another webhook may have pointed at a mirror.
    const command = owner?.additions.setUp?.command
    if (command && !jsonEqual(command, container.command))
      this.operations.push({ op: 'add', path: `${path}/command`, value: command })
  }

  private replaceVariable(
    { name }: Container,
    path: string,
    own: EnvVar | undefined,
    value: EnvVar,
    warn: boolean,
  ): void {
    if (!own?.valueFrom && (own?.value ?? '') === value.value) return
    this.operations.push({ op: 'replace', path, value })
    if (warn) this.warnings.push(`container "${name}" sets ${value.name} itself, and that is replaced`)
  }

  private mayMount({ name: container, volumeMounts, volumeDevices }: Container, { files, name }: Placed): boolean {
    const { volume, mountPath, contents } = files
    const refuse = (why: string): false => {
      this.warnings.push(`container "${container}" gets no ${contents}: ${why}`)
      return false
    }
    const target = cleanPath(mountPath)
    const occupant =
      volumeMounts?.find((mount) => cleanPath(String(mount.mountPath)) === target) ??
      volumeDevices?.find((device) => device.devicePath === target)
    const there = occupant && this.volumes.get(occupant.name)
    if (occupant?.name === name || (there && holdsSame(there, volume))) return false
    if (name !== volume.name && volumeMounts?.some((mount) => mount.name === volume.name))
      return refuse(`it mounts the pod's own volume "${volume.name}"`)
    return !occupant || refuse(`the volume "${occupant.name}" is at ${mountPath}`)
  }

  private newSetUp({ additions: { setUp }, placed, setUpName: name }: Plan): object | undefined {
    const exists = !setUp || this.pod.spec.initContainers?.some((own) => own.name === name)
    return exists ? undefined : { ...setUp, name, volumeMounts: placed.map(mountOf) }
  }

  private addVolumes(): void {
    const added: Volume[] = []
    for (const { placed } of this.plans) {
      for (const { files, name, isNeeded } of placed)
        if (isNeeded && !this.volumes.has(name)) added.push({ ...files.volume, name })
    }
    this.insert('/spec/volumes', this.pod.spec.volumes, added, '0')
  }

  private addMetadata(): void {
    const { metadata } = this.pod
    const whole: Record<string, object> = {}
    for (const field of ['labels', 'annotations'] as const) {
      const own = metadata?.[field]
      for (const { additions } of this.plans) {
        if (!own && additions[field]) whole[field] = { ...whole[field], ...additions[field] }
        for (const [name, value] of own ? Object.entries(additions[field] ?? {}) : [])
          if (own?.[name] !== value)
            this.operations.push({ op: 'add', path: jsonPointer('metadata', field, name), value })
      }
      if (metadata && whole[field]) this.operations.push({ op: 'add', path: `/metadata/${field}`, value: whole[field] })
    }
    if (!metadata && Object.keys(whole).length > 0) this.operations.push({ op: 'add', path: '/metadata', value: whole })
  }

  private insert(path: string, present: unknown, values: readonly object[], at: '0' | '-'): void {
    if (present) for (const value of values) this.operations.push({ op: 'add', path: `${path}/${at}`, value })
    else if (values.length > 0) this.operations.push({ op: 'add', path, value: values })
  }
}

function mountOf(placed: Placed): object {
  const { mountPath, isWritable } = placed.files
  placed.isNeeded = true
  return { name: placed.name, readOnly: isWritable ? undefined : true, mountPath }
}

/**
 * The patch that gives a pod its identities. It replaces no list, so fields unknown here survive. Applied and run again,
 * it changes only containers added since.
 */
export function mutatePod(pod: ReviewedPod, all: readonly Additions[], warnings: string[]): PatchOperation[] {
  return all.length > 0 ? new Mutation(pod, all, warnings).build() : []
}
