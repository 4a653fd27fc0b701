import { spawn } from 'node:child_process'
import type { RequestListener } from 'node:http'

/** Serves the repositories under a folder through git's own backend. */
export function gitBackend(root: string): RequestListener {
  return (request, response) => {
    const [PATH_INFO, QUERY_STRING] = (request.url ?? '').split('?')
    const backend = spawn('git', ['http-backend'], {
      env: {
        PATH: process.env.PATH,
        HOME: root,
        GIT_CONFIG_NOSYSTEM: '1',
        GIT_PROJECT_ROOT: root,
        GIT_HTTP_EXPORT_ALL: '1',
        PATH_INFO,
        QUERY_STRING,
        REQUEST_METHOD: request.method,
        CONTENT_TYPE: request.headers['content-type'],
        HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
        GIT_PROTOCOL: request.headers['git-protocol'] as string,
      },
    })
    request.pipe(backend.stdin.on('error', () => {}))
    const chunks: Buffer[] = []
    backend.stdout.on('data', (chunk: Buffer) => chunks.push(chunk))
    backend.on('close', () => {
      const output = Buffer.concat(chunks)
      const end = output.indexOf('\r\n\r\n')
      const lines = output.subarray(0, end).toString().split('\r\n')
      const { Status = '200', ...headers } = Object.fromEntries(lines.map((line) => line.split(': '))) as Record<
        string,
        string
      >
      response.writeHead(parseInt(Status), headers).end(output.subarray(end + 4))
    })
  }
}
