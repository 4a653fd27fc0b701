import { type LogLevel, createLogger, levelFromEnv } from '../../support/logger.js'
import type { Logger } from '../../core/logger.js'
import { flag, type Flag, type FlagValues } from './flags.js'

const IGNORED = 'accepted for existing manifests, and ignored'

export const ignoredSwitch: Flag<boolean> = flag.hidden(flag.boolean(false, IGNORED))
export const ignoredValue: Flag<string> = flag.hidden(flag.string('', IGNORED))

/** `--log-level`, and klog's flags, which existing manifests pass. Of those only `-v` has an effect. */
export const logFlags = {
  'log-level': flag.choice<LogLevel>(
    ['debug', 'info', 'warn', 'error'],
    levelFromEnv() ?? 'info',
    'the least level to log',
  ),
  v: flag.int(0, 'verbosity; 4 and above means --log-level=debug'),
  vmodule: ignoredValue,
  logtostderr: ignoredSwitch,
  alsologtostderr: ignoredSwitch,
  stderrthreshold: ignoredValue,
  add_dir_header: ignoredSwitch,
  one_output: ignoredSwitch,
  skip_headers: ignoredSwitch,
  skip_log_headers: ignoredSwitch,
  log_dir: ignoredValue,
  log_file: ignoredValue,
  log_file_max_size: ignoredValue,
  log_backtrace_at: ignoredValue,
}

/** JSON lines on standard error. */
export function serviceLogger(flags: Pick<FlagValues<typeof logFlags>, 'log-level' | 'v'>): Logger {
  return createLogger(flags.v >= 4 ? 'debug' : flags['log-level'])
}
