import { z } from 'zod'
import type { DeepReadonly } from '../../index.js'

const text = z.string().optional()
const toggle = z.boolean().optional()
const MOST_ITEMS = 256
const listOf = <T extends z.ZodType>(item: T): z.ZodOptional<z.ZodArray<T>> => z.array(item).max(MOST_ITEMS).optional()
const texts = z.array(z.string()).optional()
const byName = z.object({ name: z.string().min(1) }).optional()
/** Every key of a Secret or ConfigMap, or the one that is named. */
const keyed = z.object({ name: z.string().min(1), key: text })
/** Stored as written, so that the status can refuse it by name. */
const unsupported = z.looseObject({}).optional()

export const versionSelection = z.object({
  constraints: text,
  prereleases: z.object({ identifiers: texts }).optional(),
})

const filesFrom = keyed.extend({ directoryPath: text }).optional()

const inline = z.object({
  paths: z.record(z.string(), z.string()).optional(),
  pathsFrom: listOf(z.object({ secretRef: filesFrom, configMapRef: filesFrom })),
})

const http = z.object({ url: z.string(), sha256: text, subPath: text, secretRef: byName })

const git = z.object({
  url: z.string(),
  ref: text,
  refSelection: z.object({ semver: versionSelection.optional() }).optional(),
  subPath: text,
  depth: z.int().min(0).optional(),
  lfsSkipSmudge: toggle,
  forceHTTPBasicAuth: toggle,
  secretRef: byName,
  verification: unsupported,
})

const helmChart = z.object({
  name: z.string(),
  version: text,
  repository: z.object({ url: z.string(), secretRef: byName }).optional(),
})

const tagSelection = z.object({ semver: versionSelection.optional() }).optional()
// The references are optional here because an earlier CRD stored these entries unchecked.
const image = z.object({ url: text, tagSelection, subPath: text, secretRef: byName })
const imgpkgBundle = z.object({ image: text, tagSelection, secretRef: byName })

/** The sources that a PackageRepository may have too. */
export const sourceFields = {
  inline: inline.optional(),
  http: http.optional(),
  git: git.optional(),
  image: image.optional(),
  imgpkgBundle: imgpkgBundle.optional(),
}

const fetchEntry = z.looseObject({
  path: text,
  ...sourceFields,
  helmChart: helmChart.optional(),
})

const givenVersion = z.object({ version: text }).optional()
const givenApis = z.object({ groupVersions: texts }).optional()

const downwardItem = z.object({
  name: z.string().min(1),
  fieldPath: text,
  kubernetesVersion: givenVersion,
  kappControllerVersion: givenVersion,
  kubernetesAPIs: givenApis,
})

const valuesSource = z.object({
  secretRef: keyed.optional(),
  configMapRef: keyed.optional(),
  path: text,
  downwardAPI: z.object({ items: listOf(downwardItem) }).optional(),
})

const ytt = z.object({
  paths: listOf(z.string()),
  inline: inline.optional(),
  valuesFrom: listOf(valuesSource),
  ignoreUnknownComments: toggle,
  strict: toggle,
  fileMarks: texts,
})

const helmTemplate = z.object({
  path: text,
  name: text,
  namespace: text,
  valuesFrom: listOf(valuesSource),
  kubernetesVersion: givenVersion,
  kubernetesAPIs: givenApis,
})

const kbld = z.object({ paths: listOf(z.string()) })

const privateKeys = z.object({ privateKeysSecretRef: keyed.optional() }).optional()
const sops = z.object({ paths: listOf(z.string()), age: privateKeys, pgp: privateKeys })

const cue = z.object({
  paths: listOf(z.string()),
  valuesFrom: listOf(valuesSource),
  inputExpression: text,
  outputExpression: text,
})

const templateStep = z.looseObject({
  ytt: ytt.optional(),
  helmTemplate: helmTemplate.optional(),
  kbld: kbld.optional(),
  sops: sops.optional(),
  cue: cue.optional(),
})

const kapp = z.object({
  intoNs: text,
  mapNs: texts,
  rawOptions: texts,
  inspect: z.object({ rawOptions: texts }).optional(),
  delete: z.object({ rawOptions: texts }).optional(),
})

/** The fields that a PackageInstall always decides, whatever its Package says. */
export const installFields = {
  serviceAccountName: text,
  cluster: z
    .object({ namespace: text, kubeconfigSecretRef: z.object({ name: z.string().min(1), key: text }).optional() })
    .optional(),
  defaultNamespace: text,
  syncPeriod: text,
  paused: toggle,
  canceled: toggle,
  noopDelete: toggle,
}

export const appSpec = z.object({
  ...installFields,
  fetch: listOf(fetchEntry),
  template: listOf(templateStep),
  deploy: z.array(z.looseObject({ kapp: kapp.optional() })).optional(),
})

export const commonStatus = z.object({
  observedGeneration: z.int().optional(),
  conditions: z.array(z.object({ type: z.string(), status: z.string(), reason: text, message: text })).optional(),
  friendlyDescription: text,
  usefulErrorMessage: text,
})

const stepStatus = z.object({
  exitCode: z.int().optional(),
  error: text,
  stdout: text,
  stderr: text,
  startedAt: text,
  updatedAt: text,
})

const associatedResources = z.object({
  label: text,
  namespaces: texts,
  groupKinds: z.array(z.object({ group: text, kind: text })).optional(),
})

/** What Apps and repositories report of their syncs. */
export const syncStatus = commonStatus.extend({
  consecutiveReconcileSuccesses: z.int().optional(),
  consecutiveReconcileFailures: z.int().optional(),
  fetch: stepStatus.optional(),
  template: stepStatus.optional(),
  deploy: stepStatus.optional(),
})

export const appStatus = syncStatus.extend({
  deploy: stepStatus.extend({ finished: toggle, kapp: z.object({ associatedResources }).optional() }).optional(),
  inspect: stepStatus.optional(),
  // Open, so that an older CRD never prunes a newer format.
  inventory: z.looseObject({}).optional(),
})

export type VersionSelection = DeepReadonly<z.infer<typeof versionSelection>>
export type InlineSource = DeepReadonly<z.infer<typeof inline>>
export type HttpSource = DeepReadonly<z.infer<typeof http>>
export type GitSource = DeepReadonly<z.infer<typeof git>>
export type HelmChartSource = DeepReadonly<z.infer<typeof helmChart>>
export type ImageSource = DeepReadonly<z.infer<typeof image>>
export type BundleSource = DeepReadonly<z.infer<typeof imgpkgBundle>>
export type FetchEntry = DeepReadonly<z.infer<typeof fetchEntry>>
export type DownwardItem = DeepReadonly<z.infer<typeof downwardItem>>
export type ValuesSource = DeepReadonly<z.infer<typeof valuesSource>>
export type YttStep = DeepReadonly<z.infer<typeof ytt>>
export type HelmStep = DeepReadonly<z.infer<typeof helmTemplate>>
export type KbldStep = DeepReadonly<z.infer<typeof kbld>>
export type SopsStep = DeepReadonly<z.infer<typeof sops>>
export type CueStep = DeepReadonly<z.infer<typeof cue>>
export type TemplateStep = DeepReadonly<z.infer<typeof templateStep>>
export type AppSpec = DeepReadonly<z.infer<typeof appSpec>>
export type CommonStatus = DeepReadonly<z.infer<typeof commonStatus>>
export type StepStatus = DeepReadonly<z.infer<typeof stepStatus>>
export type AppStatus = DeepReadonly<z.infer<typeof appStatus>>
