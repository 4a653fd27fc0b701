import { readFileSync } from 'node:fs'
import type { Case } from './oracle.js'

const withOptions: Case[] = [
  { text: '{{ a }} {{hub- .n -hub}} {{hub/* c */hub}}{{hub "hub}}" hub}}', delimiters: ['{{hub', 'hub}}'] },
  { text: '[[template "x" 1]]', delimiters: ['[[', ']]'] },
  { text: '{{.no}} {{.c.Labels.no | quote}}', missingKey: 'zero' },
  { text: '{{.no.no}}', missingKey: 'zero' },
  { text: '{{index . "no"}}{{.m.no}}', missingKey: 'error' },
  { text: '{{.no}}', missingKey: 'invalid' },
]

/** cases.txt holds one template a line, with ⏎ for a line break. A line that starts with # is a heading. */
export const cases: Case[] = readFileSync(new URL('cases.txt', import.meta.url), 'utf8')
  .split(/\r?\n/)
  .filter((line) => line && !line.startsWith('#'))
  .map((line): Case => ({ text: line.replaceAll('⏎', '\n') }))
  .concat(withOptions)
