import { z } from 'zod'
import { PackageError } from '../errors.js'
import { ProgramError, withSandbox } from '../sandbox.js'
import type { StepContext } from '../settings.js'
import { bestName } from './login.js'
import type { RepositoryName } from './reference.js'

const answer = z.object({ Username: z.string(), Secret: z.string() })
/** Azure's registry takes what its helper calls an identity token as the password of this user. */
const IDENTITY_USER = '00000000-0000-0000-0000-000000000000'
/** Well below the life of any cloud's token. Without it, every sync would call the cloud's API. */
const KEEP_MS = 300_000
const MOST_KEPT = 64

const kept = new Map<string, { readonly login: string; readonly until: number }>()

/** The login from the Docker credential helper that the administrator has named for a repository, if there is one. */
export async function helperLogin(repository: RepositoryName, context: StepContext): Promise<string | undefined> {
  const { credentialHelpers = {}, searchPath } = context
  const name = bestName(Object.keys(credentialHelpers), repository)
  if (name === undefined) return undefined
  const program = `docker-credential-${credentialHelpers[name]}`
  const id = JSON.stringify([searchPath, program, repository.host])
  const known = kept.get(id)
  if (known && known.until > performance.now()) return known.login

  // It needs the pod's cloud identity, which is in the environment.
  const options = {
    input: Buffer.from(repository.host),
    env: { ...process.env, PATH: searchPath } as Record<string, string>,
  }
  const { stdout } = await withSandbox(context, (sandbox) => sandbox.run(program, ['get'], options)).catch(
    (error: unknown) => {
      // What it says is about the controller's identity, which is no business of a tenant's.
      throw error instanceof ProgramError
        ? new PackageError(`${program} ended with ${error.exitCode} for ${repository.host}`)
        : error
    },
  )
  const { Username: user, Secret: secret } = parseAnswer(stdout, program)
  const login = `Basic ${Buffer.from(`${user === '<token>' ? IDENTITY_USER : user}:${secret}`).toString('base64')}`
  if (kept.size >= MOST_KEPT) kept.clear()
  kept.set(id, { login, until: performance.now() + KEEP_MS })
  return login
}

function parseAnswer(stdout: Buffer, program: string): z.infer<typeof answer> {
  try {
    return answer.parse(JSON.parse(stdout.toString()))
  } catch {
    // The parser's own message would quote the login.
    throw new PackageError(`${program} did not answer with a Username and a Secret`)
  }
}
