import { isBuiltIn } from '../../core/object.js'

/** The answer to `/apis`, in its aggregated or its older form. */
interface Index {
  readonly items?: readonly { readonly metadata: { readonly name: string } }[]
  readonly groups?: readonly { readonly name: string }[]
}

export function withoutGroups(answer: string, hidden: readonly string[] | undefined): string {
  const index = JSON.parse(answer) as Index
  const stays = (group: string): boolean =>
    hidden ? !hidden.includes(group) : isBuiltIn({ apiVersion: `${group}/v1`, kind: '' })
  return JSON.stringify({
    ...index,
    items: index.items?.filter(({ metadata }) => stays(metadata.name)),
    groups: index.groups?.filter(({ name }) => stays(name)),
  })
}
