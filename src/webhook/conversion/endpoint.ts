import { toError } from '../../core/errors.js'
import { parseExactly, stringifyExactly } from '../../core/exact-numbers.js'
import { isRecord } from '../../core/json.js'
import type { Logger } from '../../core/logger.js'
import type { KubeObject } from '../../core/object.js'
import type { Clock } from '../../core/clock.js'
import type { Conversion } from '../../resource/versions/conversion.js'
import type { Bodies } from '../admission/bodies.js'
import { TEXT } from '../admission/endpoint.js'
import type { Exchange } from '../admission/exchange.js'
import type { AdmissionReply } from '../admission/types.js'

// One review holds a whole list, so the limit of an admission review would make a large kind unreadable.
export const MAX_CONVERSION_BYTES = 256 << 20
/** The API server waits no longer. */
const BODY_MS = 30_000

export interface ConversionEndpointOptions {
  readonly path: string
  readonly conversion: Conversion
  readonly bodies: Bodies
  readonly onReply: (reply: AdmissionReply) => void
  readonly log: Logger
  readonly clock: Clock
}

interface ConversionRequest {
  readonly uid: string
  readonly desiredAPIVersion: string
  readonly objects: readonly KubeObject[]
}

function decode(body: string): ConversionRequest | undefined {
  try {
    const { request } = parseExactly(body) as { request: ConversionRequest }
    const hasObjects = request.objects.every((object) => isRecord(object.metadata))
    return hasObjects && typeof request.desiredAPIVersion === 'string' ? request : undefined
  } catch {
    return undefined
  }
}

/** Answers the ConversionReviews of one kind. The API server shows a failure's message to its client. */
export function conversionEndpoint({ path, conversion, bodies, onReply, log, clock }: ConversionEndpointOptions): {
  serve(exchange: Exchange): void
} {
  function respond({ uid, desiredAPIVersion, objects }: ConversionRequest): { text: string; converted: boolean } {
    const encode = (response: object): string =>
      stringifyExactly({
        apiVersion: 'apiextensions.k8s.io/v1',
        kind: 'ConversionReview',
        response: { uid, ...response },
      })
    try {
      const convertedObjects = objects.map((object) => conversion.convert(object, desiredAPIVersion))
      return { text: encode({ result: { status: 'Success' }, convertedObjects }), converted: true }
    } catch (err) {
      log.error({ err }, 'a conversion failed')
      return { text: encode({ result: { status: 'Failure', message: toError(err).message } }), converted: false }
    }
  }

  function serve(exchange: Exchange): void {
    const startedAt = clock.monotonic()
    const reply = (code: number, type: string, text: string, allowed = false): void => {
      exchange.body.resume()
      exchange.reply(code, type, text)
      try {
        onReply({ method: exchange.method, path, code, allowed, durationMs: clock.monotonic() - startedAt })
      } catch (err) {
        log.error({ err }, 'onReply failed')
      }
    }
    bodies.read(exchange, startedAt + BODY_MS, (body) => {
      if (typeof body !== 'string') return reply(body.code, TEXT, `${body.message}\n`)
      const request = decode(body)
      if (!request) return reply(400, TEXT, 'the body must be a ConversionReview with a request\n')
      const { text, converted } = respond(request)
      reply(200, 'application/json', text, converted)
    })
  }

  return { serve }
}
