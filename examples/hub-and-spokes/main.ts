import { createManager } from 'kube-deputy'
import { addCopyController } from './copy.js'

// Before tenants may write the Secrets, bound where they lead with `clusters: { checkAddress }`.
const manager = createManager({ name: 'copies', leaderElection: true })
addCopyController(manager)
await manager.run()
