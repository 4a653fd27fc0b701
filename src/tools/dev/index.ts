/**
 * `deputy dev`: the services at work on the examples.
 *
 * - It uses an existing cluster only if it is given that cluster's kubeconfig, and listens only on 127.0.0.1.
 * - Each result that it prints was read back from the API server.
 * - A service is loaded only if its demo runs, and a demo that fails does not stop the next.
 */
export { DEMO_NAMES, runDev } from './run.js'
