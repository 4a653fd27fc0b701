export type * from './clusters.js'
export type * from './context.js'
export type * from './inspection.js'
export type * from './manager.js'
