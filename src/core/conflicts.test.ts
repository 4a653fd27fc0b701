import { expect, test, vi } from 'vitest'
import { retryOnConflict } from './conflicts.js'
import { ApiError } from './errors.js'

const refusal = (code: number) => new ApiError({ code, message: 'no' })

test('a conflict is tried again, up to the limit, and no other error is', async () => {
  expect(await retryOnConflict(vi.fn().mockRejectedValueOnce(refusal(409)).mockResolvedValue('done'))).toBe('done')
  for (const [code, calls] of [
    [409, 3],
    [403, 1],
  ]) {
    const work = vi.fn().mockRejectedValue(refusal(code))
    await expect(retryOnConflict(work, 3)).rejects.toMatchObject({ code })
    expect(work).toHaveBeenCalledTimes(calls)
  }
})
