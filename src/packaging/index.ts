/**
 * `kube-deputy/packaging`: a project's manifests as YAML files, or as a Helm chart. All of this file is public.
 *
 * - It replaces and removes only files that it has written, and writes none unless it may write them all.
 * - Text stays text, for every YAML reader and in Helm's templates.
 */
export { type ChartOptions, writeChart } from './chart.js'
export { type Manifest, writeKustomization } from './kustomization.js'
