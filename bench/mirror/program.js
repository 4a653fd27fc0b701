// examples/mirror/main.ts, for the namespaces on the command line.
import { createManager } from 'kube-deputy'
import { addMirrorController } from './mirror.js'

const manager = createManager({ name: 'mirror', namespaces: process.argv.slice(2), leaderElection: true })
addMirrorController(manager)
await manager.run()
