import jsonPatch from 'fast-json-patch'
import { webhookFlagReader } from '../../../src/cli/flags/explain.js'
import { mutatePod } from '../../../src/services/pod-identity/mutate.js'
import { providersOf, readAccount } from '../../../src/services/pod-identity/providers.js'

export const ALL_FLAGS = ['--providers=aws,azure,gcp', '--azure-tenant-id=tenant']
export const cloudsFrom = async (flags) => (await webhookFlagReader.typed(flags)).clouds
export const allClouds = await cloudsFrom(ALL_FLAGS)

export const A = 'azure.workload.identity'
export const G = 'cloud.google.com'
export const USE = { [`${A}/use`]: 'true' }
export const POOL = 'projects/1/locations/global/workloadIdentityPools/pool/providers/cluster'
export const emailOf = (name) => `${name}@shop.iam.gserviceaccount.com`
export const azure = (name) => ({ [`${A}/client-id`]: name })
export const google = (name, mode?) => ({
  [`${G}/workload-identity-provider`]: POOL,
  [`${G}/service-account-email`]: emailOf(name),
  ...(mode && { [`${G}/injection-mode`]: mode }),
})
export const variablesOf = ({ env = [] }) => Object.fromEntries(env.map(({ name, value = '' }) => [name, value]))

/** What the providers and the mutation make of a pod whose account has these annotations. */
export function admit(annotations, { metadata = {}, spec = {} }: any = {}, clouds = allClouds) {
  const containers = [{ name: 'app', image: 'example.com/app' }]
  const before = { metadata, spec: { serviceAccountName: 'app', containers, ...spec } }
  const providers = providersOf(clouds)
  const known = { key: { namespace: 'a', name: 'app' }, account: { value: readAccount(providers, annotations) } }
  const warnings = []
  const results: any[] = providers
    .filter((provider) => provider.concerns(before))
    .flatMap((provider) => provider.additions(before, known, warnings) ?? [])
  const problems = results.flatMap(({ problem }) => problem ?? [])
  const operations = problems.length ? [] : JSON.parse(JSON.stringify(mutatePod(before, results, warnings)))
  const after = jsonPatch.applyPatch(before, operations, true, false).newDocument
  return { after, operations, warnings, problems, env: variablesOf(after.spec.containers[0]) }
}
