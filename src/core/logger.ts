type LogMethod = (fields: object, message: string) => void

/** The part of pino's interface that the library uses. An error goes in the field `err`. */
export interface Logger {
  debug: LogMethod
  info: LogMethod
  warn: LogMethod
  error: LogMethod
  child(fields: object): Logger
}
