import type { Logger } from '../../core/logger.js'
import { loadPeers } from '../../support/optional-peer.js'

type Variables = Readonly<Record<string, string | undefined>>

/** What the standard variables ask for. Unlike the SDK's own default, no variable means no export. */
export function exportProtocol(env: Variables): string | undefined {
  const exporters = env.OTEL_TRACES_EXPORTER?.split(',').map((name) => name.trim())
  const hasEndpoint = Boolean(env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || env.OTEL_EXPORTER_OTLP_ENDPOINT)
  const wanted = exporters?.some(Boolean) ? exporters.includes('otlp') : hasEndpoint
  if (!wanted || env.OTEL_SDK_DISABLED?.toLowerCase() === 'true') return undefined
  return env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || env.OTEL_EXPORTER_OTLP_PROTOCOL || 'http/protobuf'
}

const EXPORTERS = {
  'http/protobuf': [
    '@opentelemetry/exporter-trace-otlp-proto',
    () => import('@opentelemetry/exporter-trace-otlp-proto'),
  ],
  'http/json': ['@opentelemetry/exporter-trace-otlp-http', () => import('@opentelemetry/exporter-trace-otlp-http')],
} as const

/** Exports the spans of a service while it runs, if the environment asks for that. The SDK is loaded only then. */
export async function withTraceExport(service: string, log: Logger, run: () => Promise<void>): Promise<void> {
  const protocol = exportProtocol(process.env)
  if (protocol !== 'http/protobuf' && protocol !== 'http/json') {
    if (protocol) log.warn({ protocol }, 'traces are not exported: the protocol must be http/protobuf or http/json')
    return run()
  }
  const [exporter, loadExporter] = EXPORTERS[protocol]
  const [{ OTLPTraceExporter }, sdk, { detectResources, envDetector, resourceFromAttributes }, { diag, DiagLogLevel }] =
    await loadPeers('exporting traces', [exporter, '@opentelemetry/sdk-trace-node', '@opentelemetry/resources'], () =>
      Promise.all([
        loadExporter(),
        import('@opentelemetry/sdk-trace-node'),
        import('@opentelemetry/resources'),
        import('@opentelemetry/api'),
      ]),
    )
  let lastError: string | undefined
  const complain = (error: string): void => {
    if (error !== lastError) log.warn({ error }, 'cannot export traces')
    lastError = error
  }
  diag.setLogger({ error: complain, warn() {}, info() {}, debug() {}, verbose() {} }, DiagLogLevel.ERROR)
  const provider = new sdk.NodeTracerProvider({
    resource: resourceFromAttributes({ 'service.name': service }).merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new sdk.BatchSpanProcessor(new OTLPTraceExporter())],
  })
  provider.register()
  try {
    await run()
  } finally {
    await provider.shutdown().catch((error: unknown) => complain(String(error)))
  }
}
