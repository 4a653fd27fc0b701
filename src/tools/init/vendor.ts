import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { create } from 'tar'
import { ConfigError } from '../../core/errors.js'
import type { OwnManifest } from '../../support/own-package.js'

/** This very package, as a tarball that npm installs. Its bare name might fetch somebody else's. */
export function packSelf(packageRoot: string, { files }: OwnManifest): Buffer {
  if (!existsSync(join(packageRoot, 'dist/index.d.ts'))) {
    throw new ConfigError('this copy of kube-deputy is not built: run npm run build in it, or give --dependency')
  }
  const paths = ['package.json', 'README.md', 'LICENSE', ...files].filter((path) => existsSync(join(packageRoot, path)))
  const pack = create({ cwd: packageRoot, prefix: 'package', portable: true, sync: true }, paths)
  return gzipSync(pack.read() ?? '')
}
