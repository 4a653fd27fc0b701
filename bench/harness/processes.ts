import { readFileSync, readdirSync } from 'node:fs'

// USER_HZ, which Linux fixes at 100 whatever its own tick.
export const TICKS_PER_SECOND = 100

interface Stat {
  readonly name: string
  readonly parent: number
  /** User and system time of all its threads so far. */
  readonly cpuSeconds: number
}

/** Reads the text of `/proc/PID/stat`. */
export function parseStat(text: string): Stat {
  const end = text.lastIndexOf(')')
  const fields = text.slice(end + 2).split(' ')
  return {
    name: text.slice(text.indexOf('(') + 1, end),
    parent: Number(fields[1]),
    cpuSeconds: (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND,
  }
}

function children(): Stat[] {
  return readdirSync('/proc').flatMap((entry) => {
    try {
      const stat = parseStat(readFileSync(`/proc/${entry}/stat`, 'utf8'))
      return stat.parent === process.pid ? stat : []
    } catch {
      // It is no process, or has just ended.
      return []
    }
  })
}

/** The CPU time so far of the one API server and the one etcd that this process has started. */
export function controlPlaneCpuSeconds(): number {
  const servers = children().filter(({ name }) => name === 'kube-apiserver' || name === 'etcd')
  if (servers.length !== 2) throw new Error(`expected an API server and an etcd, and found ${servers.length} of them`)
  return servers.reduce((sum, { cpuSeconds }) => sum + cpuSeconds, 0)
}
