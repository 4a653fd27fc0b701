import { createManager } from 'kube-deputy'
import { addMirrorController } from './mirror.js'

const manager = createManager({ name: 'mirror', namespaces: ['team-a', 'team-b'], leaderElection: true })
addMirrorController(manager)
await manager.run()
