import { Document, visit } from 'yaml'
import { UNPRINTABLE, escapeUnprintable } from '../core/text.js'

/** YAML that kubectl and Helm, which read version 1.1, take for the same values as a reader of 1.2. */
export function manifestText(manifest: unknown): string {
  const document = new Document(manifest, { compat: 'yaml-1.1', aliasDuplicateObjects: false })
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === 'string' && scalar.value.search(UNPRINTABLE) >= 0) scalar.type = 'QUOTE_DOUBLE'
    },
  })
  return escapeUnprintable(document.toString({ lineWidth: 0 }))
}
