import { once } from 'node:events'
import { createServer } from 'node:http'
import { describe, expect, it, onTestFinished } from 'vitest'
import { parseCredentialsFile } from './credentials-file.js'
import { metadataEndpoint, partitionOf, readInstanceIdentity } from './instance-metadata.js'
import { findRole, parseRoleMap } from './role-map.js'

describe('the ConfigMap', () => {
  it('reads fields in any case, with a BOM and CRLF', () => {
    const { roles } = parseRoleMap('\uFEFF{\r\n"a/b": {"rolearn": "r", "useRegionalSts": true, "Audience": null}}\r\n')
    expect(findRole(roles, { namespace: 'a', name: 'b' })?.role).toEqual({
      roleArn: 'r',
      regionalSts: true,
    })
  })

  it.each([
    ['test-1', 'test-1/sa'],
    ['test-2-eu', 'test-*-eu/sa'],
    ['test-eu', 'test-*/sa'],
    ['prod-eu', '*/sa'],
  ])('gives the namespace %s the entry %s', (namespace, key) => {
    const { roles } = parseRoleMap('{"*/sa": {}, "test-*/sa": {}, "test-*-eu/sa": {}, "test-1/sa": {}}')
    expect(findRole(roles, { namespace, name: 'sa' })?.key).toBe(key)
    expect(findRole(roles, { namespace, name: 'other' })).toBeUndefined()
  })

  it('skips and reports unusable keys', () => {
    const { roles, problems } = parseRoleMap('{"bare": {}, "a/*": {}, "a/b/c": {}, "__proto__": {}, "a/b": {}}')
    expect([...roles.keys()]).toEqual(['b'])
    expect(problems).toHaveLength(4)
  })

  it.each([
    ['{"a/b": ', 'not valid JSON'],
    ['[]', 'must be a JSON object'],
  ])('refuses %s', (text, message) => expect(() => parseRoleMap(text)).toThrow(message))

  it.each([
    ['"role"', 'entry "a/b" is wrong'],
    ['{"TokenExpiration": "900"}', 'TokenExpiration must be a JSON number, not "900"'],
  ])('keeps the wrong entry %s in its place, and the others as they are', (entry, message) => {
    const { roles, problems } = parseRoleMap(`{"a/b": ${entry}, "*/b": {"RoleARN": "broad"}}`)
    expect(findRole(roles, { namespace: 'a', name: 'b' })?.role).toEqual({ problem: expect.stringContaining(message) })
    expect(findRole(roles, { namespace: 'c', name: 'b' })?.role).toEqual({ roleArn: 'broad' })
    expect(problems).toHaveLength(1)
  })

  it('reports a key that it does not know', () => {
    expect(parseRoleMap('{"a/b": {"role_arn": "r"}}').problems).toEqual([expect.stringContaining('key "role_arn"')])
  })
})

describe('the credentials file', () => {
  it('lists exact accounts, or nobody', () => {
    expect(parseCredentialsFile('\uFEFF{"Identities": [{"namespace": "a", "serviceaccount": "b"}]}\r\n')).toEqual(
      new Set(['a/b']),
    )
    for (const text of ['', '\n', '{}', '{"identities": null}']) expect(parseCredentialsFile(text).size).toBe(0)
  })

  it('reports an identity that can match no account', () => {
    const problems: string[] = []
    const identities = [
      { namespace: ' a', serviceAccount: 'b' },
      { namespace: 'a', serviceAccount: '*' },
      { namespace: 'a' },
      'a/b',
      { namespace: 1, serviceAccount: 'b' },
    ]
    expect(parseCredentialsFile(JSON.stringify({ identities }), (problem) => problems.push(problem)).size).toBe(0)
    expect(problems).toHaveLength(5)
  })

  it.each([
    ['{"identity": []}', 'the file has the unknown key "identity"'],
    ['{"identities": [{"namespace": "a", "serviceAccount": "b", "role_arn": "r"}]}', 'unknown key "role_arn"'],
  ])('reports the unknown key in %s', (text, message) => {
    const problems: string[] = []
    parseCredentialsFile(text, (problem) => problems.push(problem))
    expect(problems).toEqual([expect.stringContaining(message)])
  })

  it.each(['{', '{"identities": {}}'])('refuses %s', (text) => {
    expect(() => parseCredentialsFile(text)).toThrow(/JSON|must be/)
  })
})

describe('instance metadata', () => {
  async function standIn(tokens: boolean, document: string) {
    const server = createServer((request, response) => {
      const asksToken = request.method === 'PUT' && request.headers['x-aws-ec2-metadata-token-ttl-seconds']
      if (asksToken) response.writeHead(tokens ? 200 : 403).end('session')
      else if (tokens && request.headers['x-aws-ec2-metadata-token'] !== 'session') response.writeHead(401).end()
      else response.writeHead(request.url === '/latest/dynamic/instance-identity/document' ? 200 : 404).end(document)
    })
    await once(server.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void server.close())
    return `http://127.0.0.1:${(server.address() as { port: number }).port}`
  }

  it.each([true, false])('is read from a stand-in (session tokens: %s)', async (tokens) => {
    const identity = { accountId: '111122223333', region: 'cn-north-1' }
    expect(await readInstanceIdentity(await standIn(tokens, JSON.stringify(identity)))).toEqual(identity)
  })

  it('points at --aws-account-id when it cannot be read', async () => {
    await expect(readInstanceIdentity(await standIn(true, '{}'))).rejects.toThrow(/no account.*--aws-account-id/)
    expect(metadataEndpoint({ AWS_EC2_METADATA_DISABLED: 'TRUE' })).toBeUndefined()
  })

  it('knows the partitions', () => {
    const regions = [
      'cn-north-1',
      'us-gov-west-1',
      'us-iso-east-1',
      'us-isob-east-1',
      'eusc-de-east-1',
      'us-east-1',
      '',
    ]
    expect(regions.map(partitionOf)).toEqual(['aws-cn', 'aws-us-gov', 'aws-iso', 'aws-iso-b', 'aws-eusc', 'aws', 'aws'])
  })
})
