import { type KubeObject, type ReconcileContext, TerminalError } from '../../index.js'
import { Secret } from '../../kinds/index.js'
import { createRenderer } from './jsonpath/render.js'
import type { SecretTemplate, Texts } from './kinds.js'
import { type Content, mapValues, toBase64, writeSecret } from './secret.js'
import { succeeded } from './status.js'

type Inputs = Record<string, KubeObject>
type Template = NonNullable<NonNullable<SecretTemplate['spec']>['template']>
/** Its errors begin with `where`. */
type Render = (where: string, text: string, inputs: Inputs) => string

const isSecret = (kind: Omit<KubeObject, 'metadata'>): boolean => kind.apiVersion === 'v1' && kind.kind === 'Secret'

function locating(render: ReturnType<typeof createRenderer>): Render {
  return (where, text, inputs) => {
    try {
      return render(text, inputs)
    } catch (error) {
      throw error instanceof TerminalError ? new TerminalError(`${where}: ${error.message}`) : error
    }
  }
}

async function readInputs(
  { metadata, spec }: SecretTemplate,
  ctx: ReconcileContext<SecretTemplate>,
  render: Render,
): Promise<Inputs> {
  const account = spec?.serviceAccountName
  const reader = account ? ctx.as(account) : ctx
  const inputs = Object.create(null) as Inputs
  // A name shows in errors and in the server's audit log, so it cannot be made of a Secret's data.
  const withoutData = Object.create(null) as Inputs
  for (const { name: input, ref } of spec?.inputResources ?? []) {
    const fail = (why: string): TerminalError => new TerminalError(`cannot fetch input resource ${input}: ${why}`)
    const { apiVersion, kind } = ref
    if (!account && !isSecret(ref)) throw fail('only Secrets can be read without spec.serviceAccountName')
    if (!/^[\w.-]+(?:\/[\w.-]+)?$/.test(apiVersion) || !kind) throw fail('its apiVersion or kind is malformed')
    const name = render(`the name of input resource ${input}`, ref.name, withoutData)
    if (!/^(?!\.\.?$)[^\s/%"]{1,253}$/.test(name))
      throw fail('its name is empty, or is not one that an object can have')
    if (isSecret(ref) && name === metadata.name) throw fail('it is the Secret that this template makes')
    const object = await reader.get({ apiVersion, kind }, { namespace: metadata.namespace, name })
    if (!object) throw fail(`${kind} "${name}" not found`)
    inputs[input] = object
    const { data: _, ...rest } = object
    withoutData[input] = isSecret(ref) ? (rest as KubeObject) : object
  }
  return inputs
}

function normalBase64(text: string, key: string): string {
  const joined = text.replaceAll(/[\r\n]/g, '')
  if (joined.length % 4 !== 0 || !/^[A-Za-z\d+/]*={0,2}$/.test(joined))
    throw new TerminalError(`data.${key}: the result is not base64; plain text belongs in stringData`)
  return Buffer.from(joined, 'base64').toString('base64')
}

function contentOf({ metadata, type = '', data, stringData }: Template, inputs: Inputs, render: Render): Content {
  const filled = (field: string, texts: Texts | undefined): Texts =>
    mapValues(texts, (text, key) => render(`${field}.${key}`, text, inputs))
  return {
    metadata: {
      labels: filled('metadata.labels', metadata?.labels),
      annotations: filled('metadata.annotations', metadata?.annotations),
    },
    type: render('type', type, inputs) || 'Opaque',
    data: {
      ...mapValues(filled('data', data), normalBase64),
      ...mapValues(filled('stringData', stringData), toBase64),
    },
  }
}

export async function reconcileTemplate(object: SecretTemplate, ctx: ReconcileContext<SecretTemplate>): Promise<void> {
  const { namespace, name } = object.metadata
  const template = object.spec?.template
  if (!template) throw new TerminalError('spec.template is missing')
  const render = locating(createRenderer())
  const content = contentOf(template, await readInputs(object, ctx, render), render)
  const stored = await ctx.get(Secret, { namespace, name }, { ignoreOwnWrites: true })
  await writeSecret(ctx, object, stored, content)
  await ctx.patchStatus({ ...succeeded(object), secret: { name } })
}
