// kbld's work, done here: every image reference in the output is pinned to a digest.
//
// - It is not the program, whose connections could not be held to the address rule. Nothing is built or pushed.
// - A reference that is locked, preresolved or by digest costs no request.
// - Names are written as kbld writes them, so that taking over from it changes no pod template.
import { setImmediate } from 'node:timers/promises'
import { isRecord, withValueAt } from '../../../../index.js'
import { about, PackageError } from '../../errors.js'
import type { KbldStep } from '../../schemas.js'
import type { StepContext } from '../../settings.js'
import { cleanPath, filesAt } from '../../source/tree.js'
import { type Located, type NamedFile, readDocuments } from '../manifests.js'
import { skippedNotes } from '../skipped.js'
import { pathsOf, PREVIOUS, type Rendered } from '../step.js'
import type { RenderInput } from '../values.js'
import { outputBudget, toYaml } from '../yaml.js'
import { configIn, type KbldConfig, searchRulesOf } from './config.js'
import { createPinner, type PinnedImage } from './resolve.js'
import { asKbldWrites, replaceImages } from './search.js'

const IMAGES_ANNOTATION = 'kbld.k14s.io/images'

export async function runKbld(
  step: KbldStep,
  previous: readonly NamedFile[] | undefined,
  input: RenderInput,
  context: StepContext,
): Promise<Rendered> {
  const paths = pathsOf(step, previous)
  const named = new Set(paths.map(cleanPath))
  const isRead = ([file]: NamedFile): boolean => named.has(file) || /\.(ya?ml|json)$/i.test(file)
  const found = paths.flatMap((path) => (path === PREVIOUS ? (previous ?? []) : filesAt(input.files, path)))
  const files = found.filter(isRead)
  const objects = await pinImages(await readDocuments(files, context), input, context)
  return {
    documents: objects,
    get files(): NamedFile[] {
      return [['kbld-output.yaml', Buffer.from(objects.map(({ document }) => `---\n${toYaml(document)}`).join(''))]]
    },
    notes: skippedNotes(
      found.filter((file) => !isRead(file)),
      'only .yaml, .yml and .json files are deployed',
    ),
  }
}

/** Takes kbld's own documents out, and pins the images in the rest as those say. */
export async function pinImages(
  documents: readonly Located[],
  input: RenderInput,
  context: StepContext,
): Promise<Located[]> {
  const configs: KbldConfig[] = []
  const objects: Located[] = []
  for (const located of documents) {
    const config = await about(located.where, () => configIn(located.document))
    if (config) configs.push(config)
    else objects.push(located)
  }
  const budget = outputBudget()
  const rules = searchRulesOf(configs)
  const pin = createPinner(configs, { lookup: input.lookup, cluster: input.cluster, context }, input)

  async function pinned(document: Located['document']): Promise<Located['document']> {
    const images = new Map<string, PinnedImage>()
    const replace = async (written: string): Promise<string> => {
      const image = await pin(written)
      images.set(image.url, image)
      return image.url
    }
    const result = await replaceImages(document, rules, { replace, budget, signal: context.signal })
    if (!isRecord(result)) throw new PackageError('this is not a Kubernetes object')
    const { metadata } = result
    if (images.size === 0 || !isRecord(metadata)) return result
    const annotation = asKbldWrites([...images.values()].sort((a, b) => (a.url < b.url ? -1 : 1)))
    const annotations = metadata.annotations ?? {}
    if (!isRecord(annotations)) return result
    return withValueAt(result, ['metadata', 'annotations', IMAGES_ANNOTATION], annotation)
  }

  const results: Located[] = []
  for (const { where, document } of objects) {
    results.push({ where, document: await about(where, () => pinned(document)) })
    // A large output must not hold up the Lease.
    await setImmediate(undefined, { signal: context.signal })
  }
  return results
}
