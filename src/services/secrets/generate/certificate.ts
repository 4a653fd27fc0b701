import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto'
import { jsonEqual, type ReconcileContext, type RunContext, type RunResult, TerminalError } from '../../../index.js'
import { Secret } from '../../../kinds/index.js'
import type { Certificate, Texts } from '../kinds.js'
import { type Content, dataOf, hasData, isControlledBy, writeSecret } from '../secret.js'
import { succeeded } from '../status.js'
import { recordedRequest, REQUEST, type Request, requestOf } from './certificate-request.js'
import { contentOf, ensureSecret, keysOf, MADE_FROM, NOT_OURS } from './generator.js'
import type { Authority } from './issue.js'
import { generateKey, privatePem } from './keys.js'

interface Pair {
  readonly certificate?: X509Certificate | undefined
  readonly key?: KeyObject | undefined
}

const DEFAULTS = { type: 'Opaque', stringData: { 'crt.pem': '$(certificate)', 'key.pem': '$(privateKey)' } }
const KEY_BITS = 3072
const PEM = /-----BEGIN (CERTIFICATE|RSA PRIVATE KEY)-----[^-]+-----END \1-----/g
const MOST_BLOCKS = 16

const decoded = (base64 = ''): string => Buffer.from(base64, 'base64').toString()

function ifReadable<T>(read: () => T): T[] {
  try {
    return [read()]
  } catch {
    return []
  }
}

/** A template can put the two anywhere, and among blocks of its own, such as a CA's. */
function pairIn(data: Texts, template: string): Pair {
  const blocksOf = (text: string): string[] => text.match(PEM) ?? []
  const own = new Set(blocksOf(template))
  const found = new Set(Object.values(data).flatMap((value) => blocksOf(decoded(value))))
  const blocks = (label: string): string[] =>
    [...found].filter((block) => !own.has(block) && block.endsWith(`${label}-----`)).slice(0, MOST_BLOCKS)
  const certificates = blocks('CERTIFICATE').flatMap((block) => ifReadable(() => new X509Certificate(block)))
  const keys = blocks('KEY').flatMap((block) => ifReadable(() => createPrivateKey(block)))
  const pairs = keys.map((key) => ({ key, certificate: certificates.find((each) => each.checkPrivateKey(key)) }))
  return pairs.find(({ certificate }) => certificate) ?? pairs[0] ?? { certificate: certificates[0] }
}

async function readAuthority({ metadata, spec }: Certificate, ctx: RunContext): Promise<Authority | undefined> {
  const name = spec?.caRef?.name
  if (!name) return undefined
  if (!/^[a-z\d][a-z\d.-]*$/.test(name)) throw new TerminalError("spec.caRef.name is not a Secret's name")
  const secret = await ctx.get(Secret, { namespace: metadata.namespace, name })
  const fail = (why: string): TerminalError => new TerminalError(`the CA's Secret ${name} ${why}`)
  if (!secret) throw fail('is not found')
  const [certificate] = ifReadable(() => new X509Certificate(decoded(secret.data?.['crt.pem'])))
  const [key] = ifReadable(() => createPrivateKey(decoded(secret.data?.['key.pem'])))
  if (!certificate || !key) throw fail('needs a certificate in crt.pem and its key in key.pem, both in PEM')
  if (!certificate.checkPrivateKey(key)) throw fail('has the key of another certificate')
  if (!certificate.ca) throw fail('has a certificate that is not a CA')
  if (Date.parse(certificate.validTo) < ctx.now().getTime()) throw fail('has an expired certificate')
  return { certificate, key }
}

function isSignedBy(certificate: X509Certificate, issuer: X509Certificate): boolean {
  return certificate.checkIssued(issuer) && certificate.verify(issuer.publicKey)
}

/** When a third of its life is left. */
function renewalOf({ validFrom, validTo }: X509Certificate): Date {
  return new Date((Date.parse(validFrom) + 2 * Date.parse(validTo)) / 3)
}

async function sign(ctx: RunContext, request: Request, authority?: Authority, kept?: KeyObject): Promise<Pair> {
  const key = kept ?? (await generateKey(ctx, KEY_BITS))
  const { issue } = await import('./issue.js')
  const certificate = await issue(request, key, authority, ctx.now())
  // Or it would be issued again and again.
  if (authority && !isSignedBy(certificate, authority.certificate))
    throw new TerminalError('a certificate from this CA does not verify against it')
  return { certificate, key }
}

/** secretgen-controller copied the object's own labels and annotations only once, and that is no reason to write. */
function isAsTheOriginalLeftIt(stored: Secret, content: Content, { spec }: Certificate): boolean {
  const has = (map: 'labels' | 'annotations'): boolean =>
    Object.entries(spec?.secretTemplate?.metadata?.[map] ?? {}).every(
      ([name, value]) => stored.metadata[map]?.[name] === value,
    )
  return !stored.metadata.annotations?.[MADE_FROM] && hasData(stored, content) && has('labels') && has('annotations')
}

export async function reconcileCertificate(
  object: Certificate,
  ctx: ReconcileContext<Certificate>,
): Promise<RunResult> {
  const request = requestOf(object)
  const template = Object.values(keysOf(object, DEFAULTS)).join('\n')
  const uses = (variable: string): boolean => template.replaceAll('$$', '').includes(`$(${variable})`)
  const contentFor = ({ certificate, key }: Pair): Content => {
    const variables = { certificate: certificate?.toString() ?? '', privateKey: key ? privatePem(key) : '' }
    return contentOf(object, DEFAULTS, variables, { [REQUEST]: JSON.stringify(request) })
  }
  const stored = await ensureSecret(ctx, object, async () =>
    contentFor(await sign(ctx, request, await readAuthority(object, ctx))),
  )
  const recorded = recordedRequest(stored.metadata.annotations?.[REQUEST])
  if (!isControlledBy(stored, object)) {
    // As after a restore from a backup. It would expire without a word.
    if (recorded)
      throw new TerminalError(
        'its Secret is not renewed, because no owner reference says that this Certificate controls it',
      )
    return ctx.patchStatus(succeeded(object, NOT_OURS))
  }

  const authority = await readAuthority(object, ctx)
  let pair = pairIn(dataOf(stored), template)
  const { certificate, key } = pair
  const isCa = certificate?.ca ?? recorded?.IsCA
  if (isCa && (key || uses('privateKey'))) {
    // A new type means a new Secret, and a crash between the two would lose the key.
    const keepsKey = key && request.IsCA && uses('privateKey') && contentFor(pair).type === stored.type
    const why = key ? "the change would lose the CA's key" : "the CA's key is not in its Secret"
    if (!keepsKey) throw new TerminalError(`${why}; delete the Secret to start again with a new key`)
  }
  const isCurrent = certificate
    ? renewalOf(certificate) > ctx.now() && (!authority || isSignedBy(certificate, authority.certificate))
    : !uses('certificate')
  if (!isCurrent || !jsonEqual(recorded, request) || (!key && uses('privateKey')))
    pair = await sign(ctx, request, authority, isCa ? key : undefined)

  const content = contentFor(pair)
  if (pair.certificate !== certificate) {
    // Or it would be issued again and again.
    const found = pairIn(content.data, template)
    if ((uses('certificate') && !found.certificate) || (uses('privateKey') && !found.key))
      throw new TerminalError('spec.secretTemplate hides the certificate or its key among malformed text')
  }
  if (!isAsTheOriginalLeftIt(stored, content, object)) await writeSecret(ctx, object, stored, content)
  const isIgnored = request.IsCA && (request.AlternativeNames ?? request.ExtKeyUsage)
  await ctx.patchStatus(succeeded(object, isIgnored ? 'a CA gets no alternativeNames or extendedKeyUsage' : undefined))
  return { requeueAt: pair.certificate && renewalOf(pair.certificate) }
}
