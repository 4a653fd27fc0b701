import { EventEmitter } from 'node:events'
import type { Http2Stream } from 'node:http2'
import { expect, test, vi } from 'vitest'
import { lettingGoOnClose } from './streams.js'

test('every listener hears of the close and is then dropped, and a late error is harmless', () => {
  const stream = lettingGoOnClose(new EventEmitter() as Http2Stream)
  const heard = vi.fn()
  stream.on('data', heard).on('error', heard).on('close', heard)
  stream.emit('close')
  stream.emit('error', new Error('late'))
  expect([heard.mock.calls, stream.eventNames()]).toEqual([[[]], ['error']])
})
