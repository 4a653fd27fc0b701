import { expect, test } from 'vitest'
import { type Survey, idOf, planSchedules } from './schedules.js'

const write = (step: number, shape: string, more = {}) => ({
  step,
  kind: 'A',
  shape,
  nth: 1,
  text: shape,
  code: 200,
  ...more,
})
const survey: Survey = {
  writes: [write(0, 'first'), write(0, 'last'), write(1, 'refused', { code: 409 }), write(1, 'idle', { isIdle: true })],
  steps: [
    { writes: 1, changed: new Set(['A']) },
    { writes: 2, changed: new Set(['B', 'Unwatched']) },
  ],
  watched: new Set(['A', 'B']),
  hasSnapshot: false,
}

test('schedules that cannot matter are skipped', () => {
  expect(planSchedules(survey).map(idOf).sort()).toEqual([
    'crash-after last 1.1',
    'crash-before first 1.1',
    'crash-before last 1.1',
    'crash-before refused 2.1',
    'down 2-2',
    'late-watch A 1-1',
    'late-watch A 1-2',
    'late-watch B 2-2',
    'lost-reply first 1.1',
    'lost-reply last 1.1',
    'lost-reply refused 2.1',
    'unseen 1-2',
    'unseen 2-2',
  ])
  expect(planSchedules({ ...survey, hasSnapshot: true }).map(idOf)).toContain('crash-after first 1.1')
})

test('the first few cover every kind of fault', () => {
  expect(
    new Set(
      planSchedules(survey)
        .slice(0, 6)
        .map(({ type }) => type),
    ).size,
  ).toBe(6)
})
