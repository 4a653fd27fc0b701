import { renderAll } from '../../../src/services/packages/render/render.js'
import type { TemplateStep } from '../../../src/services/packages/schemas.js'
import { type Files, lookupIn, stepContext, treeOf } from './sources.js'

const app = {
  name: 'shop',
  namespace: 'retail',
  uid: 'uid-1',
  resourceVersion: '1',
  annotations: { 'packaging.carvel.dev/package-version': '1.2.0' },
}
const cluster = { version: async () => '1.31.2', groupVersions: async () => ['example.com/v1', 'v1'] }

/** Renders files as the App retail/shop. `objects` are its Secrets and ConfigMaps, by name. */
export function render(steps: TemplateStep[], files: Files, objects: Record<string, Files> = {}, context = {}) {
  return renderAll(
    steps,
    { app, cluster, fetch: [], checks: [], files: treeOf(files), lookup: lookupIn(objects) },
    stepContext(context),
  )
}
