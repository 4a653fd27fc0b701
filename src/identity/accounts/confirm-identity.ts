import type { Credentials, Requester } from '../../client/index.js'
import { AccountNotFoundError, CredentialsError, hasCode, toError } from '../../core/errors.js'
import { type AccountKey, keyText, usernameOf } from '../../core/object.js'

interface Review {
  readonly status?: { readonly userInfo?: { readonly username?: string } }
}

const REVIEW = {
  method: 'POST',
  path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
  body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
} as const

const REFUSED_USER = /^[^"]* is forbidden: User "([^"\\]+)" cannot create resource "selfsubjectreviews"/

/** The user whom the server takes this requester for. */
async function askUsername(requester: Requester, key: AccountKey): Promise<string> {
  try {
    const { body } = await requester.json(REVIEW)
    const username = (body as Review | null)?.status?.userInfo?.username
    if (username) return username
    throw new Error('the SelfSubjectReview names no user')
  } catch (cause) {
    // A cluster may withhold the right to ask, but its refusal names the user too.
    const refused = hasCode(cause, 403) && REFUSED_USER.exec(cause.message)?.[1]
    if (refused) return refused
    // The caller's own request would have met these. Any other, such as a 404, must not pass for its answer.
    if (cause instanceof AccountNotFoundError || cause instanceof CredentialsError || hasCode(cause, 401, 403))
      throw cause
    const message = `cannot confirm that requests run as ${keyText(key)}: ${toError(cause).message}`
    throw new CredentialsError(message, { cause })
  }
}

/**
 * The requester's credentials, withheld until the server has said that they stand for the account. A proxy that puts
 * its own credential on each request would otherwise lend its rights to every account. The server's answer is kept,
 * whichever it is. A failure to get one is not.
 */
export function confirmedCredentials(unconfirmed: Requester, key: AccountKey): Credentials {
  const { credentials } = unconfirmed.options
  let answer: Promise<string> | undefined
  let confirmed = false

  async function confirm(): Promise<void> {
    const username = await (answer ??= askUsername(unconfirmed, key).catch((error: unknown) => {
      answer = undefined
      throw error
    }))
    confirmed = username === usernameOf(key)
    if (confirmed) return
    throw new CredentialsError(
      `requests made as ${keyText(key)} reach the API server as ${JSON.stringify(username)}, so none is sent: ` +
        'connect directly, or through a proxy that passes credentials on',
    )
  }

  return {
    current: () => (confirmed ? credentials.current() : confirm().then(() => credentials.current())),
    rejected: credentials.rejected?.bind(credentials),
  }
}
