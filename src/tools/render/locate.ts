import { isScalar } from 'yaml'
import { OPEN, type RenderResult } from '../../services/policies/index.js'
import type { Manifest } from '../../support/manifests/index.js'
import { pathText } from './check.js'

type Failure = RenderResult['failures'][number]

function lineOf(manifest: Manifest, { index, at }: Failure): number {
  const path = ['spec', 'policy-templates', index, 'objectDefinition', ...(at?.path ?? [])]
  const node = manifest.nodeAt(path)
  const [start = 0, end = 0] = node.range ?? []
  if (!at || (at.role !== 'key' && !isScalar(node))) return manifest.lineOf(path)
  const { source } = manifest
  let offset = at.role === 'key' ? source.lastIndexOf(OPEN, start - 1) : source.indexOf(OPEN, start)
  for (let n = 0; n < at.action && at.role !== 'key' && offset >= 0; n++) offset = source.indexOf(OPEN, offset + 1)
  if (offset < 0 || offset >= end) return manifest.lineOf(path)
  // Only a literal block has the same lines in the file as in its value.
  const within = isScalar(node) && node.type === 'BLOCK_LITERAL' && at.role !== 'key' ? at.line : 0
  return source.slice(0, offset).split('\n').length + within
}

/** `file:line: field: cause`, as editors and CI systems read it. */
export function describeFailure(manifest: Manifest, failure: Failure): string {
  const field = pathText(['policy-templates', failure.index, ...(failure.at?.path ?? [])])
  // These line numbers are those of the YAML that is made from the definition, which the user never sees.
  const cause = failure.cause.replace(/^(?:template: tmpl:[\d:]+ (?:executing "tmpl" )?|yaml: line \d+: )/, '')
  return `${manifest.file}:${lineOf(manifest, failure)}: ${field}: ${cause}`
}
