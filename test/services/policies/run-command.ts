import { vi } from 'vitest'

/** Runs a command that ends by itself in this process, as `deputy` would. */
export async function runCommand(main: (argv: string[]) => Promise<void>, ...argv: string[]) {
  const output = { stdout: '', stderr: '' }
  const spies = (['stdout', 'stderr'] as const).map((name) =>
    vi.spyOn(process[name], 'write').mockImplementation((text) => Boolean((output[name] += String(text)))),
  )
  try {
    await main(argv)
    return { ...output, code: process.exitCode ?? 0 }
  } finally {
    process.exitCode = undefined
    for (const spy of spies) spy.mockRestore()
  }
}
