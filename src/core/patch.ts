import type { KubeObject } from './object.js'

/** What a strategic merge patch may add to an object. */
type Directives<T> = {
  readonly $patch?: 'replace' | 'merge' | 'delete'
  readonly $retainKeys?: readonly string[]
} & (string extends keyof T
  ? unknown
  : {
      readonly [K in keyof T & string as `$${'setElementOrder' | 'deleteFromPrimitiveList'}/${K}`]?: readonly unknown[]
    })

type MergePatch<T> = T extends readonly (infer Item)[]
  ? readonly MergePatch<Item>[]
  : T extends object
    ? { readonly [K in keyof T]?: MergePatch<T[K]> | null | undefined } & Directives<T>
    : T

/** `op` is any text, since that is what an operation in a variable has. */
interface Operation {
  readonly op: string
  readonly path: string
  readonly from?: string | undefined
  readonly value?: unknown
}

/** Some fields of an object, where `null` removes one, or the operations of a JSON patch. */
export type Patch<T extends KubeObject> = MergePatch<T> | readonly Operation[]
