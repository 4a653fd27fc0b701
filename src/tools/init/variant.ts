import type { PolicyRule } from '../../kinds/index.js'

// The template has webhooks. Their files are named for them, and their parts of other files are marked.
const MARKED_LINE = /^(.*) \/\/ webhook\r?\n/gm
const MARKED_BLOCK = /^\/\/ webhook \{\r?\n([^]*?)^\/\/ \} webhook\r?\n/gm
const WEBHOOK_RESOURCE = /^(secrets|\w+webhookconfigurations)$/

/** A file of the template as a project with or without webhooks has it, or `undefined` if it has no such file. */
export function variantOf(fileName: string, text: string, webhook: boolean): string | undefined {
  if (webhook) return text.replace(MARKED_LINE, '$1\n').replace(MARKED_BLOCK, '$1')
  if (fileName.startsWith('webhook')) return undefined
  if (fileName !== 'rbac.json') return text.replace(MARKED_LINE, '').replace(MARKED_BLOCK, '')
  const lists = Object.entries(JSON.parse(text) as Record<string, PolicyRule[]>).map(([name, rules]) => [
    name,
    rules.filter(({ resources = [] }) => !resources.some((resource) => WEBHOOK_RESOURCE.test(resource))),
  ])
  return `${JSON.stringify(Object.fromEntries(lists), undefined, 2)}\n`
}
