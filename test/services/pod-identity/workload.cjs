// A pod's program: it asks one cloud's own SDK for credentials, and prints them with every host that it tried to reach.
const net = require('node:net')

const [cloud, port] = process.argv.slice(2)
const TOKEN_HOSTS =
  /^(sts\.([\w-]+\.)?amazonaws\.com|login\.microsoftonline\.com|(sts|iamcredentials)\.googleapis\.com)$/
const hosts = new Set()

// No name is ever looked up: the token services lead to loopback, and all else fails here.
const { connect } = net.Socket.prototype
net.Socket.prototype.connect = function (given, ...rest) {
  const [options, ...others] = Array.isArray(given) ? given : [given, ...rest]
  const host = options?.host ?? String(others[0])
  hosts.add(host)
  if (!TOKEN_HOSTS.test(host)) throw new Error(`the SDK tried to reach ${host}`)
  return connect.call(this, { host: '127.0.0.1', port: Number(port) }, ...others.filter(Boolean))
}

const SDKS = {
  async aws() {
    const { fromTokenFile } = require('@aws-sdk/credential-provider-web-identity')
    return (await fromTokenFile()()).sessionToken
  },
  async azure() {
    const { WorkloadIdentityCredential } = require('@azure/identity')
    return (await new WorkloadIdentityCredential().getToken('https://storage.azure.com/.default')).token
  },
  gcp() {
    const { GoogleAuth } = require('google-auth-library')
    // Without a project it would look for one, at the metadata address among other places.
    return new GoogleAuth({ projectId: process.env.CLOUDSDK_CORE_PROJECT }).getAccessToken()
  },
}

void SDKS[cloud]()
  .then(
    (credentials) => ({ credentials }),
    (error) => ({ error: error.message }),
  )
  .then((result) => console.log(JSON.stringify({ ...result, hosts: [...hosts] })))
