// The one place where values from Secrets are kept out of what a reconcile says. Its `ctx` notes every Secret that is
// read through it, and redacts the status, Events and log lines that are written through it, and what it throws.
import {
  isRecord,
  isRefusal,
  type KubeObject,
  type Log,
  type ReconcileContext,
  type RunResult,
  valueAt,
  stringifyExactly,
} from '../../../index.js'
import { Secret } from '../../../kinds/index.js'
import { createRedactor } from './redact.js'
import { valuesOf } from './values.js'

export type Conceal = (values: readonly Buffer[]) => void
type Redact = (text: string) => string

/** The fields of a status that hold messages. The others are read by programs. */
const MESSAGES = new Set(['message', 'usefulErrorMessage', 'error', 'stdout', 'stderr'])

function redactStatus(value: unknown, redact: Redact, key = ''): unknown {
  if (Array.isArray(value)) return value.map((item) => redactStatus(item, redact))
  if (isRecord(value)) {
    return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, redactStatus(field, redact, name)]))
  }
  if (typeof value !== 'string') return value
  // Its first words name the state, and scripts wait for them.
  if (key === 'friendlyDescription') return value.replace(/(?<=: ).*/s, redact)
  return MESSAGES.has(key) ? redact(value) : value
}

/** In place, because the manager goes by an error's class and code. */
function redactError(error: unknown, redact: Redact): unknown {
  if (!(error instanceof Error)) return error
  const { message, stack } = error
  const redacted = redact(message)
  if (redacted !== message) {
    Reflect.set(error, 'message', redacted)
    Reflect.set(
      error,
      'stack',
      stack?.replace(message, () => redacted),
    )
  }
  redactError(error.cause, redact)
  return error
}

/** A line's message is the controller's own text. What it quotes is in the fields. */
function redactLog(log: Log, redact: Redact): Log {
  const clean = (fields: object): object =>
    Object.fromEntries(
      Object.entries(fields).map(([key, value]) => [
        key,
        typeof value === 'string' ? redact(value) : redactError(value, redact),
      ]),
    )
  const at =
    (level: 'debug' | 'info' | 'warn' | 'error'): Log['info'] =>
    (first: object | string, message: string = '') => {
      if (typeof first === 'string') log[level](redact(first))
      else if (log.isLevelEnabled?.(level) ?? true) log[level](clean(first), message)
    }
  const child = (fields: object): Log => redactLog(log.child(clean(fields)), redact)
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error'), child }
}

/** What the object itself says, and logins and kubeconfigs repeat: its name, its namespaces and its sources' hosts. */
function namesIn(object: KubeObject): string[] {
  const spec = valueAt(object, ['spec'])
  const own = [
    object.metadata.name,
    object.metadata.namespace,
    valueAt(spec, ['defaultNamespace']),
    valueAt(spec, ['cluster', 'namespace']),
  ]
  const addresses = stringifyExactly(valueAt(spec, ['fetch']) ?? []).matchAll(
    /"(?:url|image)":"(?:\w+:\/\/)?(?:[^"/]*@)?([\w.-]+)(:\d+)?/g,
  )
  const hosts = [...addresses].flatMap(([, host = '', port = '']) => [host, host + port])
  return [...own.filter((name) => typeof name === 'string'), ...hosts]
}

/** `redact` takes out of a text about this object whatever `conceal` has been given. */
export function createConcealer(object: KubeObject): { readonly conceal: Conceal; readonly redact: Redact } {
  const values = new Map<string, Buffer>()
  let redactor: Redact | undefined
  return {
    conceal(more) {
      const known = values.size
      for (const value of more) values.set(value.toString('latin1'), value)
      if (values.size > known) redactor = undefined
    },
    redact: (text) => (redactor ??= createRedactor([...values.values()], namesIn(object)))(text),
  }
}

/** Runs a reconcile with a context that redacts. */
export function redacting<T extends KubeObject>(
  reconcile: (object: T, ctx: ReconcileContext<T>, conceal: Conceal) => Promise<RunResult>,
): (object: T, ctx: ReconcileContext<T>) => Promise<RunResult> {
  return async (object, ctx) => {
    const { conceal, redact } = createConcealer(object)
    const status = <Status>(fields: Status): Status => redactStatus(fields, redact) as Status

    const refusals = new Set<unknown>()
    const noteRefusal = (error: unknown): void => {
      if (isRefusal(error)) refusals.add(error)
    }

    const overrides: Partial<ReconcileContext<T>> = {
      async get(kind, key, options) {
        const found = await ctx.get(kind, key, options)
        // The controller's own settings come from an informer, and are no tenant's values.
        if (found && Object.is(kind, Secret)) conceal(valuesOf(found))
        return found
      },
      as: (account) => intercepted(ctx.as(account), {}, noteRefusal),
      cluster: (source) => intercepted(ctx.cluster(source), {}, noteRefusal),
      applyStatus: (fields) => ctx.applyStatus(status(fields)),
      patchStatus: (fields) => ctx.patchStatus(status(fields)),
      setCondition: (condition) => ctx.setCondition(status(condition)),
      event: (event, about) => ctx.event(status(event), about),
      get log() {
        return redactLog(ctx.log, redact)
      },
    }
    try {
      return await reconcile(object, intercepted(ctx, overrides, noteRefusal), conceal)
    } catch (error) {
      throw redactError(error, redact)
    } finally {
      // The manager puts a refusal in an Event even if it was caught, and a webhook's may quote the object.
      for (const refusal of refusals) redactError(refusal, redact)
    }
  }
}

/** `target` with some members replaced. `onError` hears of each call that fails. */
function intercepted<T extends object>(target: T, overrides: Partial<T>, onError: (error: unknown) => void): T {
  return new Proxy(target, {
    get(_, key) {
      const member: unknown = Reflect.get(Object.hasOwn(overrides, key) ? overrides : target, key)
      if (typeof member !== 'function') return member
      return (...args: unknown[]): unknown => {
        const result: unknown = member.apply(target, args)
        if (result instanceof Promise) result.catch(onError)
        return result
      }
    },
  })
}
