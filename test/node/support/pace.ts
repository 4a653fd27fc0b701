/** Under software emulation, code runs tens of times slower. Only time limits depend on this, and never what is asserted. */
export const IS_SLOW = Boolean(process.env.KUBE_DEPUTY_SLOW_NODE)
export const PATIENCE_SECONDS = IS_SLOW ? 600 : 300

/** Rare probes also leave more of an emulated processor to the services. */
export const SLOW_PROBES = {
  startup: { periodSeconds: 10, timeoutSeconds: 60, failureThreshold: 120 },
  liveness: { periodSeconds: 120, timeoutSeconds: 120 },
  readiness: { periodSeconds: 20, timeoutSeconds: 120 },
}
