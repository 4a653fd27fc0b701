/** Whether it is known yet what to watch: the kind's scope, and the namespaces. */
export type StartState =
  { readonly type: 'starting' } | { readonly type: 'started' } | { readonly type: 'failed'; readonly error: Error }

export const STARTING: StartState = { type: 'starting' }
export const STARTED: StartState = { type: 'started' }
