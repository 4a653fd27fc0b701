import { Gauge, type Registry } from 'prom-client'
import type { Informer } from '../../index.js'
import type { App } from './kinds.js'
import { stateOf, STATES } from './status.js'

/** A tenant's failing App is not a failed reconcile, so the manager's own metrics do not show it. */
export function registerMetrics(registry: Registry, apps: Informer<App>): void {
  const gauge: Gauge<'state'> = new Gauge({
    name: 'deputy_packages_apps',
    help: 'Apps by the type of their condition',
    labelNames: ['state'],
    registers: [registry],
    collect() {
      const admitted = apps.peekAll().filter(({ metadata }) => !apps.refusalOf(metadata))
      const states = [...admitted.map(({ status }) => stateOf(status)), ...apps.refusals().map(() => 'ReconcileFailed')]
      for (const state of STATES) gauge.set({ state }, states.filter((other) => other === state).length)
    },
  })
}
