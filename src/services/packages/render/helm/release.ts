import type { FindBefore } from './generated.js'
import type { Asked } from './lookups.js'

/** What one Helm step put out, and from what. It is stored, so its form is part of "Helm render 1". */
export interface Release extends Asked {
  /** The digest of the chart, the values and the step. */
  readonly inputs: string
  /** The digest of what the cluster said of its version and APIs. */
  readonly capabilities: string
  readonly documents: readonly string[]
  readonly notes: readonly string[]
}

/** What an App's Helm steps put out before, so that a chart that is random changes only when its inputs do. */
export interface History {
  readonly releases: readonly Release[]
  /** Set if objects are deployed whose render was not stored. It gives them as they are in the cluster. */
  readonly findDeployed: FindBefore | undefined
  /** Each step adds its own. */
  readonly next: Release[]
}
