import { copyFileSync } from 'node:fs'
import { join } from 'node:path'
import { clientNodePeer, controllerRuntimePeer } from '../harness/peers.js'
import type { Program } from '../harness/program.js'
import type { Bench } from '../harness/types.js'
import type { Fleet } from './fleet.js'

/**
 * Starts a program that caches all pods. It answers each line of its input with a number:
 *
 * - `ready`: 0, once its modules have loaded
 * - `sync`: 0, once it has connected and its cache is full
 * - `heap`: the bytes in use after a full garbage collection
 * - `updates`: how many changes to pods its handler has seen
 * - `digest`: the sum of each pod's CRC-32, as `Fleet` works it out
 */
export type Subject = (kubeconfig: string) => Program

export type Sides<T> = Record<'ours' | 'go' | 'clientNode', T>

export async function prepareSubjects(bench: Bench): Promise<Sides<Subject | undefined> & { ours: Subject }> {
  copyFileSync(new URL('ours.js', import.meta.url), join(bench.packageDirectory, 'cache.js'))
  const go = await controllerRuntimePeer(bench)
  const clientNode = join(await clientNodePeer(bench), 'cache.js')
  return {
    ours: (KUBECONFIG) => bench.node('cache.js', [], { KUBECONFIG }),
    go: go === undefined ? undefined : (KUBECONFIG) => bench.spawn(go, [], { KUBECONFIG }),
    clientNode: (KUBECONFIG) => bench.node(clientNode, [], { KUBECONFIG }),
  }
}

/** Resolves to the CPU time of the first sync, with the garbage collection that trails it. */
export async function sync(program: Program): Promise<number> {
  await program.ask('ready')
  await program.settled(200)
  return program.cpuDuring(async () => {
    await program.ask('sync')
    await program.settled(300)
  })
}

export async function heapMiB(program: Program): Promise<number> {
  return (await program.ask('heap')) / 2 ** 20
}

export function sawUpdates(program: Program, count: number): Promise<void> {
  return program.until(`${count} updates`, async () => (await program.ask('updates')) >= count)
}

export async function checkContents(program: Program, fleet: Fleet): Promise<void> {
  if ((await program.ask('digest')) !== fleet.digest()) throw program.failure('holds other pods than were stored')
}
