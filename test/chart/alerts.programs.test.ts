// Prometheus' own rule tester makes each alert fire, and checks that it is quiet before that and on healthy series.
import { execFile } from 'node:child_process'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { afterAll, expect, test } from 'vitest'
import { everyService, render } from './helm.js'

const DAY = 86_400
const monitoring = { serviceMonitor: { enabled: true }, alerts: { enabled: true } }
const objects = await render(everyService({ monitoring, policies: { shards: 2 }, packages: { shards: 2 } }))
const { groups } = objects.find(({ kind }) => kind === 'PrometheusRule').spec
const directory = mkdtempSync(join(tmpdir(), 'deputy-alerts-'))
afterAll(() => rmSync(directory, { recursive: true }))

// A value for each minute, of two replicas. Trouble starts in minute 20, and the alert fires `after` minutes later.
const falls = '1x19 0x60'
const rises = '0x19 1x60'
const counter = (metric) => ({ metric, healthy: ['0x80', '7x80'], troubled: ['0x80', rises], after: 0 })
const CASES = {
  DeputyDown: () => ({ metric: 'up', healthy: ['1x80', falls], troubled: [falls, falls], after: 2 }),
  DeputyCertificateExpiring: () => ({
    metric: 'deputy_admission_certificate_expiry_timestamp_seconds',
    healthy: [`${8 * DAY}x80`, `${90 * DAY}x80`],
    troubled: [`${7 * DAY + 20 * 60 - 1}x80`, `${90 * DAY}x80`],
    after: 15,
  }),
  DeputyAccountsUnresolved: () => counter('pod_identity_webhook_missing_sa_count'),
  DeputyAccountReadsFailing: (job) =>
    counter(
      job.endsWith('app-labels') ? 'deputy_app_labels_failed_reads_total' : 'pod_identity_webhook_cache_fallback_count',
    ),
  DeputyNoLeader: () => ({
    metric: 'leader_election_master_status',
    healthy: [falls, '0x20 1x60'],
    troubled: [falls, '0x80'],
    after: 2,
  }),
  DeputyShardUnheld: () => ({
    metric: 'deputy_shard_held',
    labels: { shard: '1' },
    healthy: [falls, '0x20 1x60'],
    troubled: [falls, '0x80'],
    after: 2,
  }),
  DeputyWatchFailing: () => ({
    metric: 'deputy_informer_failing',
    labels: { kind: 'Widget' },
    healthy: ['0x80', '0x19 1x3 0x60'],
    troubled: ['0x80', rises],
    after: 5,
  }),
  DeputyTokenRequestsFailing: () => ({
    metric: 'deputy_token_request_failures_total',
    healthy: ['0x80', rises],
    troubled: ['0x80', '0x19 1+1x60'],
    after: 15,
  }),
  DeputyQueueStuck: () => ({
    metric: 'workqueue_depth',
    labels: { name: 'widgets' },
    healthy: ['0x80', '0x19 9x20 0 9x20 0x20'],
    troubled: ['0x80', rises],
    // Prometheus 3 leaves out the oldest sample of a range, and so fires a minute sooner.
    after: 30,
    earliest: 29,
  }),
  DeputyAppsFailing: () => ({
    metric: 'deputy_packages_apps',
    labels: { state: 'ReconcileFailed' },
    healthy: ['0x80', '0x19 1x9 0x60'],
    troubled: ['0x80', rises],
    after: 15,
  }),
  DeputySecretsFailing: () => ({
    metric: 'deputy_secrets_failing',
    labels: { kind: 'Certificate' },
    healthy: ['0x80', '0x19 1x9 0x60'],
    troubled: ['0x80', rises],
    after: 15,
  }),
}

const alerts = groups.flatMap(({ name, rules }) => rules.map((rule) => [name, rule.alert, rule]))

test.each(alerts)('%s: %s', async (job, alert, rule) => {
  expect(Object.keys(CASES)).toContain(alert)
  const { metric, labels = {}, healthy, troubled, after, earliest = after } = CASES[alert](job)
  const series = (replicas, namespace = 'deputy-system') =>
    replicas.map((values, pod) => {
      const pairs = Object.entries({ ...labels, job, namespace, pod: `pod-${pod}` })
      return { series: `${metric}{${pairs.map(([name, value]) => `${name}="${String(value)}"`).join()}}`, values }
    })
  const firing = `ALERTS{alertstate="firing",job="${job}",namespace="deputy-system"}`
  const count = (expr, minute, value) => ({
    expr: `count(${expr}) or vector(0)`,
    eval_time: `${minute}m`,
    exp_samples: [{ labels: '{}', value }],
  })
  const neverUntil = (minute) => count('max_over_time(ALERTS{alertstate="firing"}[2h])', minute, 0)
  const tests = [
    // Another installation's series are no concern of this one.
    {
      interval: '1m',
      input_series: [...series(healthy), ...series(troubled, 'other')],
      promql_expr_test: [neverUntil(80)],
    },
    {
      interval: '1m',
      input_series: [...series(troubled), ...series(healthy, 'other')],
      promql_expr_test: [neverUntil(19 + earliest), count(firing, 20 + after, 1)],
    },
  ]
  writeFileSync(join(directory, 'rules.yaml'), JSON.stringify({ groups: [{ name: job, rules: [rule] }] }))
  writeFileSync(join(directory, 'tests.yaml'), JSON.stringify({ rule_files: ['rules.yaml'], tests }))
  const { stdout } = await promisify(execFile)('promtool', ['test', 'rules', 'tests.yaml'], { cwd: directory })
  expect(stdout).toContain('SUCCESS')
  // A summary can show only the labels that its alert has.
  for (const [, label] of rule.annotations.summary.matchAll(/\$labels\.(\w+)/g)) expect(labels).toHaveProperty(label)
})
