import { setFlagsFromString } from 'node:v8'

/** Those that decide how the heap grows. A limit, such as `--max-old-space-size`, says nothing about that. */
const POLICY_FLAG = /--(?:no[-_]?)?(?:\S*semi[-_]space|optimize[-_]for[-_]size|heap[-_]growing|memory[-_]saver)/

/** The V8 flags to set in a process that was started with these options for Node. */
export function heapFlags(nodeOptions: string): string[] {
  // The size of the young generation can no longer be set, but the second shrinks it, and the first keeps it so.
  return POLICY_FLAG.test(nodeOptions) ? [] : ['--semi-space-growth-factor=1', '--optimize-for-size']
}

/**
 * For code that owns the process. Left alone, V8 sizes itself by the machine, and a busy controller on Node 24 takes
 * more than twice the memory. docs/sizing.md gives the price in CPU.
 */
export function keepHeapSmall(): void {
  for (const flag of heapFlags([process.env.NODE_OPTIONS, ...process.execArgv].join(' '))) setFlagsFromString(flag)
}
