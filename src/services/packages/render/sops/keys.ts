import { about, PackageError } from '../../errors.js'
import type { Data } from '../../references.js'
import { ProgramError, type Sandbox } from '../../sandbox.js'
import { decodeText } from '../yaml.js'

/** Decrypts one recipient's copy of a file's data key, or resolves to `undefined` if no private key fits. */
export type Unwrap = (armored: string) => Promise<Buffer | undefined>

export async function ageKeys(secret: Data): Promise<Unwrap> {
  const { armor, Decrypter } = await import('age-encryption').catch((cause: unknown) => {
    throw new PackageError('sops with age needs the package age-encryption beside kube-deputy', { cause })
  })
  const decrypter = new Decrypter()
  for (const [key, content] of secret) {
    const lines = decodeText(content).split('\n')
    for (const [index, line] of lines.entries()) {
      if (/^\s*(#|$)/.test(line)) continue
      try {
        decrypter.addIdentity(line.trim())
      } catch {
        // The library's own message may quote the key.
        throw new PackageError(`line ${index + 1} of "${key}" in the Secret is not an AGE-SECRET-KEY`)
      }
    }
  }
  return async (armored) => {
    try {
      return Buffer.from(await decrypter.decrypt(armor.decode(armored)))
    } catch {
      return undefined
    }
  }
}

// No prompt and no key server. The agent that gpg starts ends when the sandbox, its home, is removed.
const GPG = ['--batch', '--quiet', '--no-tty', '--disable-dirmngr', '--pinentry-mode=error']
const DATA_KEY_BYTES_AT_MOST = 1024

export async function pgpKeys(secret: Data, sandbox: Sandbox): Promise<Unwrap> {
  const env = { GNUPGHOME: sandbox.root }
  for (const [key, input] of secret) {
    await about(`importing "${key}" of the Secret`, () => sandbox.run('gpg', [...GPG, '--import'], { env, input }))
  }
  return async (armored) => {
    const options = { env, input: Buffer.from(armored), outputBytes: DATA_KEY_BYTES_AT_MOST }
    try {
      return (await sandbox.run('gpg', [...GPG, '--decrypt'], options)).stdout
    } catch (error) {
      if (error instanceof ProgramError) return undefined
      throw error
    }
  }
}
