import type { Informer, Manager } from '../../index.js'
import { Orphaning } from './app/orphaning.js'
import { App, Package } from './kinds.js'

export interface Informers {
  readonly apps: Informer<App>
  /** Indexed by `refName`. */
  readonly packages: Informer<Package>
  readonly orphaning: Orphaning
}

/** What is remembered of an App that has rendered nothing. */
const APP_BYTES = 2048

export function declareInformers({ cache }: Manager, globalNamespace: string): Informers {
  const watched = cache.namespaces()
  const apps: Informer<App> = cache.informer(App, {
    // Unlike a handler, this also sees the versions that do not fit.
    weigh({ metadata }) {
      orphaning.observe(metadata)
      return APP_BYTES
    },
  })
  const orphaning: Orphaning = new Orphaning(apps)
  const packages = cache.informer(Package, {
    namespaces: watched && [...new Set([...watched, globalNamespace])].filter(Boolean),
    indexes: { refName: ({ spec }) => spec?.refName },
  })
  return { apps, packages, orphaning }
}
