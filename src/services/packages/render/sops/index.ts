// Decrypts the YAML files that sops wrote, with age or PGP keys from a Secret.
//
// - It is not the program, which would dial whichever key service a file names, past the address rule.
// - A file whose MAC does not match is refused whole.
// - No error quotes a key or a decrypted value.
import { about, PackageError } from '../../errors.js'
import { withSandbox } from '../../sandbox.js'
import type { SopsStep } from '../../schemas.js'
import type { StepContext } from '../../settings.js'
import { isBrokenLink } from '../../source/broken-links.js'
import { filesAt, type Tree } from '../../source/tree.js'
import { roomFor } from '../../step.js'
import type { RenderInput } from '../values.js'
import { decodeText, parseFile } from '../yaml.js'
import { decryptFile, metadataOf } from './file.js'
import { ageKeys, pgpKeys, type Unwrap } from './keys.js'

/** A file's syntax tree is kept while it is decrypted, and takes this many times the memory of its data. */
const SYNTAX_OVERHEAD = 10
const SOPS_FILE = /\.sops(\.ya?ml)$/i

/** The files, with each `*.sops.yml` or `*.sops.yaml` under the step's paths replaced by its plain form. */
export async function runSops(
  step: SopsStep,
  { files, lookup, conceal, warn }: Pick<RenderInput, 'files' | 'lookup' | 'conceal' | 'warn'>,
  context: StepContext,
): Promise<Tree> {
  if (Boolean(step.age) === Boolean(step.pgp)) throw new PackageError('set either age or pgp')
  const method = step.age ? 'age' : 'pgp'
  const { name, key: secretKey } = step[method]?.privateKeysSecretRef ?? {}
  if (!name) throw new PackageError(`set ${method}.privateKeysSecretRef.name`)
  const secret = lookup({ kind: 'Secret', name, key: secretKey })

  async function decrypt(content: Buffer, unwrap: Unwrap): Promise<Buffer> {
    await roomFor(context, 'outputBytes', content.length * SYNTAX_OVERHEAD)
    const file = await parseFile(decodeText(content), context.signal)
    const metadata = metadataOf(file)
    const recipients = metadata[method] ?? []
    for (const { enc } of recipients) {
      context.signal.throwIfAborted()
      const key = await unwrap(enc)
      if (key)
        return Buffer.from(
          await decryptFile(file, metadata, key, context.signal, (text) => conceal?.([Buffer.from(text)])),
        )
    }
    const names = recipients.map(({ recipient, fp }) => recipient ?? fp).join(', ')
    if (!names) throw new PackageError(`it is not encrypted for any ${method} key`)
    throw new PackageError(`the Secret ${name} has no key without a passphrase that opens it; it is for ${names}`)
  }

  async function decryptAll(unwrap: Unwrap): Promise<Tree> {
    const result = new Map(files)
    const withoutOtherLinks = new Map(
      [...files].filter(([path, content]) => SOPS_FILE.test(path) || !isBrokenLink(content)),
    )
    const paths = step.paths?.length ? step.paths : ['']
    for (const [path, content] of new Map(paths.flatMap((each) => filesAt(withoutOtherLinks, each)))) {
      if (!SOPS_FILE.test(path)) continue
      result.delete(path)
      // A file named just .sops.yaml is sops' own configuration, and neither a secret nor a manifest.
      if (/(^|\/)\.sops\.ya?ml$/i.test(path)) continue
      const plain = path.replace(SOPS_FILE, '$1')
      if (files.has(plain)) warn?.(`left out: the ${plain} that ${path} replaces`)
      result.set(plain, await about(path, () => decrypt(content, unwrap)))
    }
    return result
  }

  if (method === 'age') return decryptAll(await ageKeys(secret))
  return withSandbox(context, async (sandbox) => decryptAll(await pgpKeys(secret, sandbox)))
}
