import { CustomResourceDefinition } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest'
import { Policy, timeText } from '../../../src/services/policies/api.js'
import { AnsibleJob, Dns, PolicyAutomation } from '../../../src/services/policies/automation/api.js'
import { LAUNCH_ANNOTATION } from '../../../src/services/policies/automation/launch.js'
import { crds } from '../../../src/services/policies/crds.js'
import { buildCrd } from '../../../src/support/crd.js'
import { fetchText, recordingLogger } from '../../support/cluster.js'
import { P, propagationRules, settles, startHub, type Hub, type Team } from './hub.js'

let hub: Hub
let t: Team

const anyFields = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }
const jobCrd = buildCrd({ ...AnsibleJob, names: { plural: 'ansiblejobs', singular: 'ansiblejob' }, schema: anyFields })
const dnsCrd = buildCrd({ ...Dns, scope: 'Cluster', names: { plural: 'dnses', singular: 'dns' }, schema: anyFields })

beforeAll(async () => {
  // As on OpenShift, where setting an owner reference needs rights of its own.
  hub = await startHub({ apiServerFlags: ['--enable-admission-plugins=OwnerReferencesPermissionEnforcement'] })
  await hub.cluster.install(jobCrd, dnsCrd)
  await hub.client.create(Dns, { metadata: { name: 'cluster' }, spec: { baseDomain: 'hub.example' } })
})
beforeEach(async () => {
  t = await hub.team()
  await t.policy('p')
  await t.set('s', { policies: ['p'] })
  await t.bind('b', 'PolicySet/s', ['east', 'west'])
})
afterAll(() => hub?.cluster.stop())

async function serve(options = {}, kubeconfig?, managerOptions?) {
  const service = await hub.serve({ namespaces: [t.namespace], ...options }, kubeconfig, managerOptions)
  onTestFinished(service.stop)
  return service
}

async function proxied() {
  const proxy = await hub.cluster.startProxy()
  onTestFinished(() => proxy.stop())
  return { proxy, kubeconfig: proxy.kubeconfigFor(hub.account.kubeconfig) }
}

const key = (name = 'a') => ({ namespace: t.namespace, name })
const stored = async (name?) => (await hub.client.get(PolicyAutomation, key(name)))!
const edit = (patch: object, subresource?: string) => hub.client.patch(PolicyAutomation, key(), patch, { subresource })
const jobs = () => hub.client.list(AnsibleJob, { namespace: t.namespace })
const targets = async () => (await jobs()).map(({ spec }) => String(spec.extra_vars.target_clusters)).sort()
const tracked = async () => Object.keys((await stored()).status?.clustersWithEvent ?? {})
const RERUN = { annotations: { [`${P}/rerun`]: 'true' } }

function automate(mode, { spec = {}, def = {}, metadata = {} } = {}) {
  return hub.client.create(PolicyAutomation, {
    metadata: { ...key(), ...metadata },
    spec: { policyRef: 'p', mode, automationDef: { name: 'Page', secret: 'tower', ...def }, ...spec },
  })
}

async function report(cluster: string, compliant) {
  await t.report('p', cluster, compliant)
  await eventually(
    async () =>
      !!(await t.status('p'))?.status?.some((entry) => entry.clustername === cluster && entry.compliant === compliant),
  )
}

/** Resolves once no trigger and no launch is left, so that no further job can come. */
const atRest = () =>
  eventually(async () => {
    const { metadata, spec, status } = await stored()
    expect(metadata.annotations ?? {}).toEqual({})
    expect(spec.mode === 'disabled' || Object.keys(status?.clustersWithEvent ?? {}).length > 0).toBe(true)
  })

test('once launches one job with the details of the violation, and can be armed again', async () => {
  await serve()
  await automate('disabled', { metadata: { name: 'another' } })
  const { metadata } = await automate('once', { def: { extra_vars: { team: 'ops', policy_name: 'mine' } } })
  await report('west', 'Compliant')
  const details = [{ compliant: 'NonCompliant', history: [{ message: 'no quota', lastTimestamp: timeText(0) }] }]
  const status = { compliant: 'NonCompliant', details }
  await eventually(() => hub.client.patch(Policy, t.replicaKey('p', 'east'), { status }, { subresource: 'status' }))
  await atRest()

  const owner = { controller: true, blockOwnerDeletion: true }
  expect((await stored()).metadata.ownerReferences).toMatchObject([{ kind: 'Policy', name: 'p', ...owner }])
  const [job, ...others] = await jobs()
  expect(others).toEqual([])
  expect(job.metadata).toMatchObject({
    generateName: 'a-once-',
    labels: { [`${P}/policyautomation-name`]: 'a' },
    annotations: { [`${P}/policyautomation-generation`]: '1' },
    ownerReferences: [{ uid: metadata.uid, ...owner }],
  })
  expect(job.spec).toEqual({
    job_template_name: 'Page',
    tower_auth_secret: 'tower',
    job_ttl: 86_400,
    extra_vars: {
      team: 'ops',
      target_clusters: ['east'],
      policy_name: 'p',
      policy_namespace: t.namespace,
      hub_cluster: 'hub.example',
      policy_sets: ['s'],
      policy_violations: { east: { ...status, violation_message: 'no quota' } },
    },
  })
  await edit({ spec: { mode: 'once' } })
  await settles(targets, ['east', 'east'])
})

test('everyEvent launches for each new violation, and holds a relapse back until the delay is over', async () => {
  const clock = createManualClock()
  await serve({ clock })
  await automate('everyEvent')
  await report('east', 'NonCompliant')
  await settles(tracked, ['east'])
  await report('west', 'NonCompliant')
  await settles(tracked, ['east', 'west'])
  await report('east', 'Compliant')
  await settles(tracked, ['west'])
  expect(await targets()).toEqual(['east', 'west'])

  await edit({ spec: { delayAfterRunSeconds: 3600 } })
  const eventTime = async () => (await stored()).status.clustersWithEvent.west.eventTime
  await clock.advance(10_000)
  await report('west', 'Compliant')
  await settles(eventTime, timeText(clock.now()))
  await clock.advance(10_000)
  await report('west', 'NonCompliant')
  await settles(eventTime, timeText(clock.now()))
  expect(await targets()).toEqual(['east', 'west'])
  // The next evaluation asks for another in one second, which is then at the deadline.
  await edit({ spec: { delayAfterRunSeconds: 22 } })
  await clock.advance(1000)
  await edit({ metadata: { annotations: { touched: 'yes' } } })
  await settles(eventTime, timeText(clock.now()))
  await clock.advance(1000)
  await settles(targets, ['east', 'west', 'west'])
})

test('a manual run needs no violator, and the details stop at their limit', async () => {
  await serve()
  await automate('disabled', { metadata: { ...RERUN }, def: { policyViolationsLimit: 1, jobTtl: 0 } })
  await atRest()
  expect(await jobs()).toMatchObject([
    { spec: { job_ttl: 0, extra_vars: { target_clusters: [], policy_violations: null } } },
  ])
  await Promise.all([report('east', 'NonCompliant'), report('west', 'NonCompliant')])
  await edit({ metadata: RERUN })
  await atRest()
  const job = (await jobs()).find(({ spec }) => spec.extra_vars.policy_violations)
  expect(Object.keys(job.spec.extra_vars.policy_violations)).toEqual(['east'])
})

test('details too large to store are cut short, and a long name still fits', async () => {
  await serve()
  const details = [{ history: [{ message: 'x'.repeat(400_000) }] }]
  for (const cluster of ['east', 'west']) {
    await report(cluster, 'NonCompliant')
    await hub.client.patch(Policy, t.replicaKey('p', cluster), { status: { details } }, { subresource: 'status' })
  }
  await automate('once', { metadata: { name: 'long-'.repeat(50) + 'a' } })
  await settles(targets, ['east,west'])
  expect(Object.keys((await jobs())[0].spec.extra_vars.policy_violations)).toEqual(['east'])
})

test("what the original launched is not launched again, but a manual job does not stand for once's", async () => {
  const first = await serve()
  await report('east', 'NonCompliant')
  await first.stop()
  await automate('everyEvent')
  await edit(
    { status: { clustersWithEvent: { east: { automationStartTime: timeText(0), eventTime: timeText(0) } } } },
    'status',
  )
  for (const name of ['once', 'manual']) {
    const owner = await automate('once', { metadata: { name } })
    const labels = { [`${P}/policyautomation-name`]: name }
    const annotations = { [`${P}/policyautomation-generation`]: '1' }
    const metadata = { namespace: t.namespace, generateName: `${name}-${name}-`, labels, annotations }
    await hub.client.create<any>(
      AnsibleJob,
      { metadata, spec: { extra_vars: { target_clusters: ['old'] } } },
      { owner },
    )
  }
  await serve()
  for (const name of ['once', 'manual']) await settles(async () => (await stored(name)).spec.mode, 'disabled')
  await settles(targets, ['east', 'old', 'old'])
  await report('west', 'NonCompliant')
  await settles(targets, ['east', 'old', 'old', 'west'])
})

/** Matches the nth write of a launch, not counting dry runs. */
function nthWrite(n: number) {
  const writes = new Set()
  return (request) => {
    const isWrite = ['create', 'update'].includes(request.verb) && !request.query.dryRun
    if (isWrite && ['policyautomations', 'ansiblejobs'].includes(request.resource)) writes.add(request)
    return [...writes][n] === request
  }
}

// The first write sets the owner. Then come the record, the job, the status for everyEvent, and the record's removal.
const STEPS = { once: [1, 2, 3], manual: [1, 2, 3], everyEvent: [1, 2, 3, 4] }
const faults = Object.entries(STEPS).flatMap(([trigger, steps]) =>
  steps.flatMap((step) => ['crash', 'lost reply'].map((fault) => ({ trigger, step, fault }))),
)

test.each(faults)(
  '$trigger launches exactly one job after a $fault at write $step',
  async ({ trigger, step, fault }) => {
    const { proxy, kubeconfig } = await proxied()
    const service = await serve({}, kubeconfig, { drainTimeoutMs: 0 })
    await report('east', 'NonCompliant')
    const match = nthWrite(step)
    const planted =
      fault === 'crash' ? proxy.hold({ match, stage: 'response' }) : proxy.reset({ match, stage: 'response' })
    await (trigger === 'manual' ? automate('disabled', { metadata: RERUN }) : automate(trigger))
    await eventually(() => planted.hits > 0)
    if (fault === 'crash') {
      await service.stop()
      // An edit meanwhile changes the version and generation by which the original would know its job.
      await edit({ spec: { automationDef: { jobTtl: 5 } } })
      await serve()
    }
    await atRest()
    expect(await targets()).toEqual(['east'])
  },
)

test('a launch that was recorded is completed even if the cluster has recovered since', async () => {
  const { proxy, kubeconfig } = await proxied()
  await serve({}, kubeconfig)
  const outage = proxy.fail(500, {
    match: (request) => request.resource === 'ansiblejobs' && request.verb === 'create' && !request.query.dryRun,
  })
  await automate('once')
  await report('east', 'NonCompliant')
  await eventually(async () => LAUNCH_ANNOTATION in ((await stored()).metadata.annotations ?? {}))
  await eventually(() => outage.hits > 0)
  await report('east', 'Compliant')
  outage.undo()
  await atRest()
  expect(await targets()).toEqual(['east'])
})

test.each([
  ['the DNS cannot be read', { resource: 'dnses' }],
  ['the job would be refused', { resource: 'ansiblejobs', verb: 'create' }],
])('while %s, the automation stays armed and says why', async (_name, match) => {
  const { proxy, kubeconfig } = await proxied()
  await serve({}, kubeconfig)
  const refusal = proxy.fail(403, { match })
  await automate('once')
  await report('east', 'NonCompliant')
  await eventually(async () => (await t.events()).some(({ reason }) => reason === 'PolicyAutomation'))
  expect([await jobs(), (await stored()).spec.mode]).toEqual([[], 'once'])
  refusal.undo()
  await atRest()
  expect(await targets()).toEqual(['east'])
})

test("an automation keeps other people's owners", async () => {
  await serve()
  const { metadata } = await t.configMap('parent', {})
  const theirs = { apiVersion: 'v1', kind: 'ConfigMap', name: 'parent', uid: metadata.uid, controller: true }
  await automate('disabled', { metadata: { ownerReferences: [theirs] } })
  await eventually(async () =>
    expect((await stored()).metadata.ownerReferences).toMatchObject([theirs, { kind: 'Policy', name: 'p' }]),
  )
})

test('a policy that is deleted with its dependents orphaned does not become their owner again', async () => {
  await serve()
  await automate('disabled')
  await eventually(async () => !!(await stored()).metadata.ownerReferences)
  await hub.client.delete(Policy, key('p'), { propagationPolicy: 'Orphan' })
  await edit({ metadata: { ownerReferences: null } })
  await t.policy('q')
  await automate('disabled', { metadata: { name: 'later' }, spec: { policyRef: 'q' } })
  await eventually(async () => !!(await stored('later')).metadata.ownerReferences)
  expect((await stored()).metadata.ownerReferences).toBeUndefined()
})

/** Resolves to a function that gives the status of `/readyz`. */
async function expectPropagationWithout(lack: RegExp, kubeconfig?) {
  const logger = recordingLogger()
  const probes = { host: '127.0.0.1', port: 0 }
  const { manager } = await serve({}, kubeconfig, { logger, probes, pollIntervalMs: 200 })
  const readyz = () => fetchText(manager.stats().probesPort, '/readyz')
  await report('east', 'NonCompliant')
  expect(await readyz()).toMatchObject({ status: 503, text: expect.stringMatching(lack) })
  expect(logger.lines).toContainEqual(expect.objectContaining({ level: 'warn', error: expect.stringMatching(lack) }))
  return async () => (await readyz()).status
}

test('without the rights to automations it propagates, is not ready, and says what it lacks', async () => {
  const { kubeconfig } = await hub.cluster.createAccount({ ...key('old'), clusterRules: propagationRules })
  await expectPropagationWithout(/cannot (list|watch) resource "policyautomations"/, kubeconfig)
})

test('without either CRD it does the same, and runs automations once they are installed', async () => {
  const own = crds.find(({ spec }) => spec.names.kind === 'PolicyAutomation')
  for (const { metadata } of [own, jobCrd]) {
    await hub.client.delete(CustomResourceDefinition, metadata)
    await settles(() => hub.client.get(CustomResourceDefinition, metadata), undefined)
  }
  await eventually(async () => !(await hub.client.resources()).some(({ kind }) => /Automation|Ansible/.test(kind)))
  const readiness = await expectPropagationWithout(/PolicyAutomation.*is its CRD installed/)
  await hub.cluster.install(own)
  await automate('once')
  await eventually(async () => {
    expect(await t.events()).toContainEqual(
      expect.objectContaining({ message: expect.stringMatching(/AnsibleJob.*CRD/) }),
    )
  })
  expect(await readiness()).toBe(200)
  await hub.cluster.install(jobCrd)
  await atRest()
  expect(await targets()).toEqual(['east'])
})
