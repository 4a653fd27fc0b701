import { heapBytes, type KubeObject } from '../../index.js'
import { PackageError } from './errors.js'
import { LIMITS, sizeText } from './limits.js'

/** What one search by label has used. Anyone can put a label on objects, and a kubeconfig's server can list for ever. */
export class SearchBudget {
  #lists = 0
  #objects = 0
  #bytes = 0
  #finds = 0

  constructor(private readonly label: string) {}

  /** Throws once any limit has been passed. */
  check(): void {
    const { searchLists, searchObjects, searchBytes, searchFinds } = LIMITS
    const passed =
      (this.#lists > searchLists && `${searchLists} lists`) ||
      (this.#objects > searchObjects && `${searchObjects} objects`) ||
      (this.#bytes > searchBytes && `${sizeText(searchBytes)} of metadata`) ||
      (this.#finds > searchFinds && `${searchFinds} objects of its own`)
    if (passed) throw new PackageError(`the search for the label ${this.label} passes the limit of ${passed}`)
  }

  countLists(count: number): void {
    this.#lists += count
    this.check()
  }

  countObject(object: KubeObject, isKept: boolean): void {
    this.#objects++
    this.#bytes += heapBytes(object)
    this.#finds += Number(isKept)
    this.check()
  }
}
