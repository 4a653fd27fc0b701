import { createController } from './controller.js'

await createController({ leaderElection: true, probes: { port: 8081 }, metrics: { port: 8080 } }).run()
