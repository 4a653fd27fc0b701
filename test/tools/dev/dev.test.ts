import { existsSync } from 'node:fs'
import { connect } from 'kube-deputy'
import { MutatingWebhookConfiguration, Pod } from 'kube-deputy/kinds'
import { eventually, startCluster } from 'kube-deputy/testing'
import { expect, it, onTestFinished } from 'vitest'
import { main } from '../../../src/cli/commands/dev.js'
import { DemoSession } from '../../../src/tools/dev/session.js'
import { deputy, recordingLogger } from '../../webhook/support.js'
import { roleOf, tenant } from '../../services/pod-identity/support.js'

it(
  'shows every service on a cluster of its own, stays up, and leaves nothing on Ctrl-C',
  { timeout: 600_000 },
  async () => {
    const run = deputy(['dev'])
    onTestFinished(() => void run.child.kill('SIGKILL'))
    await eventually(() => run.child.exitCode !== null || run.output.stdout.includes('Ctrl-C'), { timeoutMs: 500_000 })
    expect(run.output.stdout, run.output.stderr).toContain('Ctrl-C')
    expect(run.output.stdout).not.toContain('✗')
    expect(run.output.stdout).toContain(
      '✓ a pod created the moment the role changed: arn:aws:iam::111122223333:role/archiver',
    )
    expect(run.output.stdout).toContain('app.kubernetes.io/created-by=wordpress')
    expect(run.output.stdout).toContain("✓ a bundle's image, pinned by its lock")
    expect(run.output.stdout).toContain('✓ once the platform exports one: Reconcile succeeded')

    const explain = deputy(/\$ deputy (.*)/.exec(run.output.stdout)[1].split(' '))
    expect([await explain.exited, explain.output.stderr]).toEqual([0, ''])
    expect(explain.output.stdout).toContain('Policy platform/site-settings (controller root-policy-spec)')

    const kubeconfig = /KUBECONFIG=(\S+)/.exec(run.output.stdout)[1]
    const client = connect({ kubeconfig })
    onTestFinished(() => client.close())
    expect(roleOf(await tenant({ client }, 'shop').createPod('uploader'))).toMatch(/archiver$/)
    run.child.kill('SIGINT')
    expect(await run.exited).toBe(0)
    expect(existsSync(kubeconfig)).toBe(false)
    await expect(client.list(Pod)).rejects.toThrow('cannot connect')
  },
)

it('runs once on a given cluster, more than once, and unregisters its webhooks', { timeout: 600_000 }, async () => {
  const cluster = await startCluster({ serviceAccountAdmission: true })
  onTestFinished(() => cluster.stop())
  for (let round = 0; round < 2; round++) {
    const run = deputy(['dev', '--once', '--kubeconfig', cluster.kubeconfig, '--services=pod-identity,app-labels'])
    expect(await run.exited, run.output.stdout + run.output.stderr).toBe(0)
    expect(await cluster.client.list(MutatingWebhookConfiguration)).toEqual([])
  }
})

it('counts a wrong result and a failed demo, and carries on', async () => {
  const lines: string[] = []
  const { signal } = new AbortController()
  const session = new DemoSession({ log: recordingLogger(), signal, print: (line) => lines.push(line), patienceMs: 50 })
  await session.run({ name: 'a', summary: 'first', run: (ctx) => ctx.check('colour', 'red', async () => 'blue') })
  await session.run({ name: 'b', summary: 'second', run: () => Promise.reject(new Error('broke')) })
  expect(lines).toEqual(['\na: first', '  ✗ colour: blue (expected red)', '\nb: second', '  ✗ broke'])
  expect(session.failures).toBe(2)
})

it('names the services that it knows', async () => {
  await expect(main(['--services=nope'])).rejects.toThrow(
    'unknown service "nope": choose from pod-identity, app-labels',
  )
})
