type LogMethod = (fields: object, message: string) => void

/** The part of pino's interface that the library uses. An error goes in the field `err`. */
export interface Logger {
  debug: LogMethod
  info: LogMethod
  warn: LogMethod
  error: LogMethod
  /** Lets the library skip the work of a line that would be dropped. Without it, every line is made. */
  isLevelEnabled?(level: string): boolean
  child(fields: object): Logger
}
