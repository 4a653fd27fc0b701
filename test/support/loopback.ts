import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import type { AddressInfo, Server, Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'

export interface Pair {
  cert: string
  key: string
  certFile: string
  keyFile: string
}

/** A directory that is removed when the test ends. */
export function scratchDirectory() {
  const directory = mkdtempSync(join(tmpdir(), 'deputy-test-'))
  onTestFinished(() => rmSync(directory, { recursive: true }))
  return directory
}

/** A certificate from openssl: an authority's, or with `hosts` a server's. Without an issuer it signs itself. */
export function certificate(name: string, { issuer, hosts }: { issuer?: Pair; hosts?: string } = {}): Pair {
  const directory = scratchDirectory()
  const [certFile, keyFile, extensions] = ['tls.crt', 'tls.key', 'extensions'].map((file) => join(directory, file))
  writeFileSync(extensions, hosts ? `subjectAltName=${hosts}` : 'basicConstraints=critical,CA:TRUE')
  const openssl = (words: string, more: string[], input?: Buffer) =>
    execFileSync('openssl', [...words.split(' '), ...more], { input, stdio: 'pipe' })
  openssl('ecparam -genkey -noout -name prime256v1', ['-out', keyFile])
  const request = openssl('req -new', ['-key', keyFile, '-subj', `/CN=${name}`])
  const signer = issuer ? ['-CA', issuer.certFile, '-CAkey', issuer.keyFile] : ['-signkey', keyFile]
  openssl('x509 -req -sha256 -set_serial 1', [...signer, '-extfile', extensions, '-out', certFile], request)
  return { certFile, keyFile, cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') }
}

/** Listens on loopback until the test ends. `drop` cuts the connections so far. */
export async function serve(server: Server) {
  const sockets = new Set<Socket>()
  const drop = () => sockets.forEach((socket) => socket.destroy())
  server.on('connection', (socket) => sockets.add(socket))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => {
    server.close()
    drop()
  })
  const { port } = server.address() as AddressInfo
  return { port, address: `127.0.0.1:${port}`, drop }
}
