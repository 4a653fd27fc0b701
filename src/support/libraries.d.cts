import type * as Encoding from '@exodus/bytes/encoding-lite.js' with { 'resolution-mode': 'import' }

export function encoding(): typeof Encoding
export function openTelemetry(): typeof import('@opentelemetry/api')
export function pino(): typeof import('pino')
export function prometheus(): typeof import('prom-client')
export function yaml(): typeof import('yaml')
