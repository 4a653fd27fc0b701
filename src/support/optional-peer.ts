import { ConfigError } from '../core/errors.js'
import { ownManifest } from './own-package.js'

/** Loads packages that the services' image has and an ordinary install lacks, or says how to install them. */
export async function loadPeers<T>(purpose: string, names: readonly string[], load: () => Promise<T>): Promise<T> {
  try {
    return await load()
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'ERR_MODULE_NOT_FOUND') throw cause
    const { peerDependencies } = ownManifest()
    const packages = names.map((name) => `"${name}@${peerDependencies[name]}"`).join(' ')
    throw new ConfigError(`${purpose} needs more packages beside kube-deputy: npm install ${packages}`, { cause })
  }
}
