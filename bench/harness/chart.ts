import { type Figure, amount } from './report.js'

const WIDTH = 900
const LEFT = 420
const ROW = 34
const TOP = 62
const PIXELS_PER_RATIO = 270
const LONGEST_BAR = 1.5
const COLOURS = { met: '#1a7f5a', missed: '#c2570c', none: '#8b96a3', ink: '#1f2933', faint: '#5b6773' }

const escape = (text: string): string => text.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`)
const xOf = (cost: number): number => Math.round(LEFT + Math.min(cost, LONGEST_BAR) * PIXELS_PER_RATIO)

function text(x: number, y: number, content: string, attributes = ''): string {
  return `<text x="${x}" y="${y}" ${attributes}>${escape(content)}</text>`
}

function line(x: number, top: number, bottom: number, attributes: string): string {
  return `<line x1="${x}" x2="${x}" y1="${top}" y2="${bottom}" ${attributes}/>`
}

function bar(figure: Figure, index: number): string[] {
  const { title, unit, peer, target, met, ratio = 1, higherIsBetter = unit === 'per CPU-s' } = figure
  const costOf = (value: number): number => (higherIsBetter ? 1 / value : value)
  const y = TOP + index * ROW
  const end = xOf(costOf(ratio))
  const mark = target && xOf(costOf('atMost' in target ? target.atMost : target.atLeast))
  const colour = met === undefined ? COLOURS.none : met ? COLOURS.met : COLOURS.missed
  const amounts = `${amount(figure.median, unit)} against ${amount(figure.peerMedian ?? NaN, unit)} for ${peer?.name}`
  return [
    text(LEFT - 12, y + 11, title, 'text-anchor="end"'),
    text(LEFT - 12, y + 24, amounts, `text-anchor="end" font-size="11" fill="${COLOURS.faint}"`),
    `<rect x="${LEFT}" y="${y + 4}" width="${end - LEFT}" height="18" fill="${colour}"/>`,
    mark ? line(mark, y, y + 26, `stroke="${COLOURS.ink}" stroke-width="2"`) : '',
    text(WIDTH - 16, y + 18, amount(costOf(ratio), '×'), `text-anchor="end" font-weight="bold" fill="${colour}"`),
  ]
}

/** One bar for each comparison that has a target, as our cost over the peer's. */
export function chartOf(figures: readonly Figure[]): string {
  const shown = figures.filter(({ ratio, target }) => ratio !== undefined && target)
  const height = TOP + shown.length * ROW + 10
  const legend = 'Shorter is better. A tick marks the target: green meets it, orange misses it.'
  const parts = [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" height="${height}" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="${COLOURS.ink}">`,
    `<rect width="${WIDTH}" height="${height}" fill="white"/>`,
    text(16, 24, "kube-deputy's cost as a share of the peer's", 'font-size="16" font-weight="bold"'),
    text(16, 42, legend, `font-size="12" fill="${COLOURS.faint}"`),
    text(xOf(1), TOP - 8, 'the peer', `text-anchor="middle" font-size="11" fill="${COLOURS.faint}"`),
    ...shown.flatMap(bar),
    line(xOf(1), TOP - 4, height - 10, `stroke="${COLOURS.faint}" stroke-dasharray="3 3"`),
    '</svg>',
  ]
  return `${parts.filter(Boolean).join('\n')}\n`
}
