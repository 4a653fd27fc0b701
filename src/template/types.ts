/**
 * How a custom function takes one argument. Go's rules apply: nothing is coerced, and a mismatch fails the render.
 *
 * | Type     | Go type          | JavaScript value                                                                    |
 * | -------- | ---------------- | ----------------------------------------------------------------------------------- |
 * | `string` | `string`         | `string`. A byte that is not UTF-8 is a lone surrogate (U+DC80 to U+DCFF), and back |
 * | `bytes`  | `string`         | `Uint8Array`                                                                        |
 * | `int`    | `int`            | `number`                                                                            |
 * | `float`  | `float64`        | `number`                                                                            |
 * | `bool`   | `bool`           | `boolean`                                                                           |
 * | `any`    | `interface {}`   | A plain copy. Integers past 2^53 are `bigint`, times are `Date`, nil is `null`      |
 * | `exact`  | `interface {}`   | As `any`, but every integer is a `bigint`, so that every `number` is a float        |
 */
export type ParameterType = 'string' | 'bytes' | 'int' | 'float' | 'bool' | 'any' | 'exact'

/** A custom function with a Go signature, and access to the render's context. */
export interface TypedFunction<Context = unknown> {
  readonly params: readonly ParameterType[]
  /** The type of any further arguments. Default: none, so further arguments are an error. */
  readonly rest?: ParameterType
  /**
   * Marks the result as secret, and with it everything that is computed from it. `escape` is told when such a value
   * is printed, and error messages do not quote one. A function decides by the call's arguments. Default false.
   */
  readonly sensitive?: boolean | ((...args: never[]) => boolean)
  /**
   * May be async. The result is read as data is, and is never changed. What it throws fails the render as `error
   * calling NAME: MESSAGE`, and is kept as that error's `cause`.
   *
   * @example
   * const shout: TypedFunction = { params: ['string'], call: (_context, text: string) => text.toUpperCase() }
   */
  call(context: Context, ...args: never[]): unknown
}

interface PlainFunction {
  (...args: never[]): unknown
  /** Hides `Function.call`, which would cost `TypedFunction.call` the inferred type of its context. */
  readonly call: object
}

/** A plain function takes any arguments, each as `any`, and may be async. A string names a standard function. */
export type TemplateFunction<Context = unknown> = PlainFunction | TypedFunction<Context> | string

/** One `{{ ... }}` that holds a pipeline. Comments, `end`, `break` and a bare `else` hold none. */
export interface TemplateAction {
  /** `print` writes its value to the output; `assign` sets a variable. `else if` is `if`, and `block` is `template`. */
  readonly kind: 'print' | 'assign' | 'if' | 'with' | 'range' | 'template'
  /** `text.slice(start, end)` is the action with both its delimiters. */
  readonly start: number
  readonly end: number
  /** Every function that it names, in parentheses or not, in source order. */
  readonly functions: readonly string[]
  /** The commands between its outermost `|` signs. */
  readonly commands: readonly TemplateCommand[]
}

export interface TemplateCommand {
  /** The function that it calls; `undefined` for a literal, field, variable or parenthesised pipeline. */
  readonly function: string | undefined
  /** `text.slice(start, end)` is the command with its arguments. */
  readonly start: number
  readonly end: number
}

/** Bounds on one render. Passing one fails it with a `TemplateError` whose `limit` names it. */
export interface TemplateLimits {
  /** Characters in the template's text. Default 2,097,152. */
  readonly source: number
  /** Delimiters, words, spaces and runs of text in the template. Parsing cannot pause. Default 250,000. */
  readonly tokens: number
  /** CPU time, not counting waits for functions. Default 10,000. */
  readonly busyMs: number
  /** Work done. An operation is one step, and functions pay more for what they process. Default 10,000,000. */
  readonly steps: number
  /** Nesting of `template` calls. Default 1,000. */
  readonly depth: number
  /** Bytes in the output, and in any one string. Default 16 MiB. */
  readonly bytes: number
  /** Items in any one list that a function builds, such as `until`'s, or walks, as `toJson` does. Default 1,000,000. */
  readonly items: number
  /** Bytes that the render's values take at any one time, by estimate. Default 256 MiB. */
  readonly memory?: number
}

export interface ParseOptions<Context = unknown> {
  /** The name in error messages. Default `tmpl`. */
  readonly name?: string
  /** Default `['{{', '}}']`. */
  readonly delimiters?: readonly [left: string, right: string]
  /** Added to the built-in and Sprig functions, and replacing those of the same name. Default: none. */
  readonly functions?: Readonly<Record<string, TemplateFunction<Context>>>
  /** Functions that fail when called, as `... function 'NAME' is not allowed`. Default: none. */
  readonly deny?: readonly string[]
  /**
   * `env`, `expandenv` and `getHostByName` fail when called, as `... function 'NAME' is considered a security risk`,
   * unless named here. They give a template's author the process's environment and its DNS. Default: none.
   */
  readonly allow?: readonly ('env' | 'expandenv' | 'getHostByName')[]
  /** Go's `missingkey`. An absent map key gives no value (`default`), the map's zero value (`zero`) or an `error`. */
  readonly missingKey?: 'default' | 'invalid' | 'zero' | 'error'
  /** Replaces the default limits that it names. */
  readonly limits?: Partial<TemplateLimits>
  /**
   * Rewrites what each `print` action is about to write, for instance to escape it. `action` is the very object in
   * `template.actions`, and `isSensitive` says whether the text depends on a `sensitive` function. What it throws fails
   * the render, and is kept as `cause`. Default: text is written as it is.
   */
  readonly escape?: (text: string, action: TemplateAction, context: Context, isSensitive: boolean) => string
}

export interface RenderOptions<Context = unknown> {
  /** Given to typed functions and to `escape`. Templates cannot reach it. Default `undefined`. */
  readonly context?: Context
  /** Rejects the render with the signal's reason, even while it waits for a function. Default: none. */
  readonly signal?: AbortSignal | undefined
  /** The time for `now`, `ago` and certificates, in milliseconds since 1970. Default `Date.now`. */
  readonly now?: () => number
  /**
   * With `refuse`, a missing value may be tested, compared or given a default, but printing it or anything converted
   * from it fails the render. Default `allow`, as in Go.
   */
  readonly missingValues?: 'allow' | 'refuse' | undefined
  /** Replaces the template's limits that it names, for this render. */
  readonly limits?: Partial<Omit<TemplateLimits, 'source' | 'tokens'>> | undefined
  /** What the render used is added to this, whether or not it succeeds. Default: it is not reported. */
  readonly usage?: { steps: number; busyMs: number } | undefined
}

/** A parsed template. It keeps nothing between renders, so any number may run at once. */
export interface Template<Context = unknown> {
  /** In source order, including those inside `define` and `block`. */
  readonly actions: readonly TemplateAction[]
  /**
   * Resolves to the output, in which each byte that is not UTF-8 becomes U+FFFD. `data` is never changed.
   *
   * @example
   * await template.render({ name: 'ada' }, { signal: AbortSignal.timeout(5000) })
   */
  render(data?: unknown, options?: RenderOptions<Context>): Promise<string>
}
