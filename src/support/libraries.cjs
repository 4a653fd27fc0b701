// Libraries that load at their first use, where that use cannot await. CommonJS, because only `require` is at once
// synchronous, lazy and visible to a bundler.
function once(load) {
  let library
  return () => (library ??= load())
}

exports.encoding = once(() => require('@exodus/bytes/encoding-lite.js'))
exports.openTelemetry = once(() => require('@opentelemetry/api'))
exports.pino = once(() => require('pino'))
exports.prometheus = once(() => require('prom-client'))
exports.yaml = once(() => require('yaml'))
