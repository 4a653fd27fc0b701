// One worker thread for library calls that cannot pause and may be long. It can be stopped; a call here could not.
import { once } from 'node:events'
import { Worker } from 'node:worker_threads'
import { activeBudget, processCpuMs } from '../budget.js'
import { Failure } from '../errors.js'

// Given as text, so that it starts the same way from compiled files, from TypeScript and under a test runner.
const program = `
  const { parentPort, workerData } = process.getBuiltinModule('node:worker_threads')
  const loaded = {}
  function load(name) {
    const module = { exports: {} }
    Function('module', 'exports', 'require', workerData[name])(module, module.exports, process.getBuiltinModule)
    return module.exports
  }
  parentPort.on('message', ({ library, task, input }) => {
    parentPort.postMessage((0, eval)('(' + task + ')')((loaded[library] ??= load(library)), input))
  })`

const heapMiB = 128
const idleMs = 10_000
const chargeEveryMs = 50

let idle: { worker: Worker; timer: NodeJS.Timeout } | undefined
let queue: Promise<unknown> = Promise.resolve()

function takeWorker(workerData: object): Worker {
  const worker =
    idle?.worker ??
    new Worker(program, { eval: true, execArgv: [], workerData, resourceLimits: { maxOldGenerationSizeMb: heapMiB } })
  clearTimeout(idle?.timer)
  idle = undefined
  worker.ref()
  return worker
}

function keepWorker(worker: Worker): void {
  worker.unref()
  const timer = setTimeout(() => {
    idle = undefined
    void worker.terminate()
  }, idleMs).unref()
  idle = { worker, timer }
}

/**
 * Runs `task(library, input)` off the main thread, on the active render's clock.
 * `task` is sent as its source text, so it may use nothing but its parameters and globals.
 */
export function offThread<Library, Input, Output>(
  library: 'bcryptjs' | 're2js',
  task: (library: Library, input: Input) => Output,
  input: Input,
): Promise<Output> {
  const budget = activeBudget()
  const run = async (): Promise<Output> => {
    const { default: text } = await import('./library-text.js')
    budget.signal?.throwIfAborted()
    const worker = takeWorker(text)
    const stop = new AbortController()
    let charged = { wall: performance.now(), cpu: processCpuMs() }
    const charge = (): void => {
      const { wall, cpu } = charged
      charged = { wall: performance.now(), cpu: processCpuMs() }
      budget.spendTime(Math.min(charged.wall - wall, charged.cpu - cpu))
    }
    const timer = setInterval(() => {
      try {
        charge()
      } catch (error) {
        stop.abort(error)
      }
    }, chargeEveryMs)
    try {
      worker.postMessage({ library, task: task.toString(), input })
      const signal = AbortSignal.any(budget.signal ? [stop.signal, budget.signal] : [stop.signal])
      const [output] = (await once(worker, 'message', { signal })) as [Output]
      keepWorker(worker)
      return output
    } catch (error) {
      await worker.terminate()
      stop.signal.throwIfAborted()
      if ((error as { code?: string }).code !== 'ERR_WORKER_OUT_OF_MEMORY') throw error
      throw new Failure(`exceeded maximum memory for one call (${heapMiB} MiB)`, { limit: 'bytes' })
    } finally {
      clearInterval(timer)
      charge()
    }
  }
  const result = queue.then(run)
  queue = result.catch(() => undefined)
  return result
}
