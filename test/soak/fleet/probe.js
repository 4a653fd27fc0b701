// Loaded into each service with --import. It measures the process when asked, and ends it when the soak has gone.
import { fstatSync, readdirSync } from 'node:fs'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { getHeapSpaceStatistics, writeHeapSnapshot } from 'node:v8'

function isSocket(descriptor) {
  try {
    return fstatSync(Number(descriptor)).isSocket()
  } catch {
    // The listing's own descriptor is closed by now.
    return false
  }
}

async function measure(snapshotPath) {
  // Weak references and native buffers are let go a turn after the collection that finds them dead.
  for (let pass = 0; pass < 2; pass++) {
    globalThis.gc()
    await nextTurn()
  }
  const { heapUsed, external, rss } = process.memoryUsage()
  const code = getHeapSpaceStatistics().filter(({ space_name }) => space_name.startsWith('code'))
  const descriptors = readdirSync('/dev/fd')
  const { user, system } = process.cpuUsage()
  if (snapshotPath) writeHeapSnapshot(snapshotPath)
  return {
    heapBytes: heapUsed,
    codeBytes: code.reduce((sum, space) => sum + space.space_used_size, 0),
    externalBytes: external,
    residentBytes: rss,
    // One of them is the channel to the soak.
    sockets: descriptors.filter(isSocket).length - 1,
    descriptors: descriptors.length,
    timers: process.getActiveResourcesInfo().filter((type) => type === 'Timeout').length,
    cpuSeconds: (user + system) / 1e6,
  }
}

process.on('message', ({ snapshotPath }) => void measure(snapshotPath).then((reading) => process.send(reading)))
process.on('disconnect', () => process.exit(1))
process.channel.unref()
