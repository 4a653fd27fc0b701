import type { Http2Stream } from 'node:http2'

function ignore(): void {}

function dropListeners(this: Http2Stream): void {
  this.removeAllListeners().on('error', ignore)
}

/**
 * A closed stream is freed only by a full garbage collection, because native code points at it. Without this, so is
 * all that its listeners can reach, such as a whole request.
 */
export function lettingGoOnClose<Stream extends Http2Stream>(stream: Stream): Stream {
  return stream.on('error', ignore).on('close', dropListeners)
}
