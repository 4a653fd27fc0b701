// The annotations by which an App, an install or a repository allows what is refused by default.
import type { KubeObject } from '../../../index.js'

export const ADOPT = 'packages.kube-deputy.dev/adopt'
export const DROP_UNKNOWN_FIELDS = 'packages.kube-deputy.dev/drop-unknown-fields'

export function permits({ metadata }: KubeObject, annotation: string): boolean {
  return metadata.annotations?.[annotation] === 'true'
}

export function howToPermit(annotation: string, holder = 'App or its install'): string {
  return `give the ${holder} the annotation ${annotation}: "true"`
}
