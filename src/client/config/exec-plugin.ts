import { spawn } from 'node:child_process'
import type { Clock } from '../../core/clock.js'
import { CredentialsError } from '../../core/errors.js'
import { type Credential, type Credentials, bearer } from './credentials.js'

export interface ExecPlugin {
  readonly apiVersion: string
  readonly command: string
  readonly args: readonly string[]
  readonly env: Readonly<Record<string, string>>
  readonly installHint: string | undefined
  readonly interactiveMode: string | undefined
  /** Passed to the plugin when it asks for `provideClusterInfo`. */
  readonly cluster: object | undefined
}

interface ExecStatus {
  readonly token?: string
  readonly clientCertificateData?: string
  readonly clientKeyData?: string
  readonly expirationTimestamp?: string
}

// Long enough for a person to log in through a browser.
const TIME_LIMIT_MS = 300_000
const OUTPUT_LIMIT = 1 << 20

function run(plugin: ExecPlugin, fail: (why: string) => Error): Promise<string> {
  const interactive = plugin.interactiveMode !== 'Never' && process.stdin.isTTY === true
  const info = { apiVersion: plugin.apiVersion, kind: 'ExecCredential', spec: { interactive, cluster: plugin.cluster } }
  return new Promise((resolve, reject) => {
    if (plugin.interactiveMode === 'Always' && !interactive) throw fail('needs a terminal, and there is none')
    const child = spawn(plugin.command, plugin.args, {
      env: { ...process.env, ...plugin.env, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    })
    const timer = setTimeout(() => child.kill('SIGKILL'), TIME_LIMIT_MS).unref()
    let output = ''
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      if ((output += text).length > OUTPUT_LIMIT) child.kill('SIGKILL')
    })
    child.on('error', (error: NodeJS.ErrnoException) => {
      const hint = plugin.installHint?.trim().replace(/\s+/g, ' ') ?? 'install it or fix the kubeconfig'
      reject(fail(error.code === 'ENOENT' ? `was not found: ${hint}` : `did not start: ${error.message}`))
    })
    child.on('close', (code, signal) => {
      clearTimeout(timer)
      if (code === 0) resolve(output)
      else reject(fail(signal ? `was ended by ${signal}` : `exited with status ${code}; run it by hand to see why`))
    })
  })
}

async function obtain(plugin: ExecPlugin): Promise<{ credential: Credential; expiresAt: number }> {
  const fail = (why: string): Error => new CredentialsError(`the credential plugin "${plugin.command}" ${why}`)
  const output = await run(plugin, fail)
  let status: ExecStatus | undefined
  try {
    status = (JSON.parse(output) as { status?: ExecStatus }).status
  } catch {
    // The parser's message would quote the output, which may hold a token.
    throw fail('did not print JSON')
  }
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = status ?? {}
  if (!token && !(cert && key)) throw fail('gave neither a token nor a certificate with its key')
  return {
    credential: { authorization: token && bearer(token), certificate: cert && key ? { cert, key } : undefined },
    expiresAt: Date.parse(expirationTimestamp ?? '') || Infinity,
  }
}

/** Runs the plugin once per expiry or 401, however many requests are waiting. */
export function execCredentials(plugin: ExecPlugin, clock: Clock): Credentials {
  let cached: { credential: Credential; expiresAt: number } | undefined
  let running: Promise<Credential> | undefined
  return {
    current() {
      if (cached && clock.now() < cached.expiresAt) return cached.credential
      return (running ??= obtain(plugin)
        .then((fresh) => (cached = fresh).credential)
        .finally(() => (running = undefined)))
    },
    rejected(credential) {
      if (cached?.credential === credential) cached = undefined
    },
  }
}
