// The three clouds' token services on loopback. Each trusts one subject for one identity, as a cloud's administrator set it up.
import { createPublicKey, verify } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:https'
import { text } from 'node:stream/consumers'
import { issueAuthority, issueLeaf } from '../../../src/webhook/certificates/issue.js'

const HOSTS = [
  'sts.us-east-1.amazonaws.com',
  'sts.amazonaws.com',
  'login.microsoftonline.com',
  'sts.googleapis.com',
  'iamcredentials.googleapis.com',
]
const inAnHour = () => new Date(Date.now() + 3_600_000).toISOString()

export async function startTokenService(client, trust: { subject; role; tenant; clientId; pool; email }) {
  const { keys } = JSON.parse(
    await client
      .request({ path: '/openid/v1/jwks' })
      .then((reply) => (typeof reply === 'string' ? reply : JSON.stringify(reply))),
  )

  function check(token, audience, ...pairs) {
    const [header, claims, signature] = token.split('.')
    const [{ kid }, { aud, sub, exp }] = [header, claims].map((part) =>
      JSON.parse(Buffer.from(part, 'base64url').toString()),
    )
    const key = {
      key: createPublicKey({ key: keys.find((each) => each.kid === kid), format: 'jwk' }),
      dsaEncoding: 'ieee-p1363',
    }
    const isSigned = verify('sha256', Buffer.from(`${header}.${claims}`), key, Buffer.from(signature, 'base64url'))
    if (!isSigned || exp * 1000 < Date.now()) throw new Error('the token is not valid')
    for (const [actual, wanted] of [[aud.join(), audience], [sub, trust.subject], ...pairs])
      if (actual !== wanted) throw new Error(`${actual} is not trusted`)
  }

  function answer({ headers: { host, authorization }, url }, body) {
    const form = Object.fromEntries(new URLSearchParams(body))
    if (host.endsWith('amazonaws.com')) {
      check(form.WebIdentityToken, 'sts.amazonaws.com', [form.RoleArn, trust.role])
      const fields = `<AccessKeyId>a</AccessKeyId><SecretAccessKey>b</SecretAccessKey><SessionToken>for ${form.RoleArn}</SessionToken><Expiration>${inAnHour()}</Expiration>`
      return `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>${fields}</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`
    }
    if (host === 'login.microsoftonline.com') {
      check(
        form.client_assertion,
        'api://AzureADTokenExchange',
        [url.split('/')[1], trust.tenant],
        [form.client_id, trust.clientId],
      )
      return { token_type: 'Bearer', expires_in: 3600, access_token: `for ${form.client_id}` }
    }
    if (host === 'sts.googleapis.com') {
      check(form.subject_token, 'sts.googleapis.com', [form.audience, `//iam.googleapis.com/${trust.pool}`])
      return { token_type: 'Bearer', expires_in: 3600, access_token: 'federated' }
    }
    if (authorization !== 'Bearer federated' || !url.endsWith(`/${trust.email}:generateAccessToken`))
      throw new Error(`${url} is not trusted`)
    return { accessToken: `for ${trust.email}`, expireTime: inAnHour() }
  }

  const validity = { now: Date.now(), lifetimeMs: 86_400_000 }
  const authority = await issueAuthority(validity)
  const refusals = []
  const server = createServer(await issueLeaf(authority, HOSTS, validity), (request, response) => {
    void text(request).then((body) => {
      try {
        const reply = answer(request, body)
        response.setHeader('content-type', typeof reply === 'string' ? 'text/xml' : 'application/json')
        response.end(typeof reply === 'string' ? reply : JSON.stringify(reply))
      } catch (error) {
        refusals.push(error.message)
        response.writeHead(400, { 'content-type': 'application/json' }).end('{"error":"invalid_request"}')
      }
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return { port: server.address().port, ca: authority.cert, refusals, stop: () => server.close().closeAllConnections() }
}
