import { exceededQuota, hasCode, keyText, type RunContext } from '../../../index.js'
import { ConfigMap } from '../../../kinds/index.js'
import { deleteEach, formerRecordName, IS_HISTORY, IS_RECORD, historyCollector, recordIn } from '../kapp/record.js'
import { App, Package, PackageMetadata, type PackageRepository } from '../kinds.js'
import { sha256 } from '../source/download.js'
import { REPOSITORY_LABEL } from './plan.js'

// kapp's record of a repository, the ConfigMap `<name>.pkgr`, lets `kapp inspect` find its objects by their label.
// Nothing here depends on it, so it is left out where a quota has no room for it.

export interface RecordLabel {
  readonly labelKey: string
  readonly labelValue: string
}

function labelIn(record: ConfigMap | undefined): RecordLabel | undefined {
  const spec = record?.metadata.labels?.[IS_RECORD] === undefined ? undefined : recordIn(record)
  return spec && { labelKey: spec.labelKey, labelValue: spec.labelValue }
}

async function findRecords({ metadata }: PackageRepository, ctx: RunContext): Promise<ConfigMap[]> {
  const { namespace, name } = metadata
  const current = await ctx.get(ConfigMap, { namespace, name: `${name}.pkgr` })
  const former = await ctx.get(ConfigMap, { namespace, name: formerRecordName(name) })
  // Under the older name, the record may just as well be that of an App.
  const isApps = former && (await ctx.get(App, { namespace, name }, { live: true }))
  return [current, isApps ? undefined : former].filter((record): record is ConfigMap => labelIn(record) !== undefined)
}

function unlessInTheWay(error: unknown): void {
  if (!hasCode(error, 409) && !exceededQuota(error)) throw error
}

/** Writes the record if there is none, and resolves to the label that it names. kapp's own label is kept. */
export async function ensureRecord(repository: PackageRepository, ctx: RunContext): Promise<RecordLabel> {
  const { namespace, name } = repository.metadata
  const [record] = await findRecords(repository, ctx)
  const ours = { labelKey: REPOSITORY_LABEL, labelValue: sha256(keyText(repository.metadata)).slice(0, 32) }
  const label = labelIn(record) ?? ours
  if (record?.metadata.name === `${name}.pkgr`) return label
  const usedGKs = [Package, PackageMetadata].map(({ apiVersion, kind }) => ({
    Group: apiVersion.split('/')[0],
    Kind: kind,
  }))
  const spec = JSON.stringify({ ...label, usedGKs, lastChange: { namespaces: [namespace] } })
  await ctx
    .create(ConfigMap, { metadata: { namespace, name: `${name}.pkgr`, labels: { [IS_RECORD]: '' } }, data: { spec } })
    .then(() => record && deleteEach([record.metadata], (_, given) => ctx.delete(ConfigMap, record.metadata, given)))
    .catch(unlessInTheWay)
  return label
}

/** Deletes the record, and the history that kapp kept beside it. */
export async function deleteRecord(repository: PackageRepository, ctx: RunContext): Promise<void> {
  const { namespace } = repository.metadata
  for (const record of await findRecords(repository, ctx)) {
    const [history, visit] = historyCollector([record.metadata.name])
    await ctx.scan(ConfigMap, { namespace, labels: IS_HISTORY, metadataOnly: true }, visit)
    await deleteEach([...history, record.metadata], (name, preconditions) =>
      ctx.delete(ConfigMap, { namespace, name }, preconditions).catch(unlessInTheWay),
    )
  }
}
