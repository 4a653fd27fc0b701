import { expect, test } from 'vitest'
import { main } from './packages.js'

test.each([
  ['--step-timeout=0s', '--step-timeout must be above 0'],
  ['--source-ca-file=package.json', 'cannot read PEM certificates from --source-ca-file package.json'],
  ['--allow-addresses=localhost', '"localhost" is not an address or a range'],
  ['--deny-addresses=10.0.0.0/99', '"10.0.0.0/99" is not an address or a range'],
])('%s is refused before anything connects', async (flag, message) => {
  await expect(main([flag, '--kubeconfig=/nonexistent'])).rejects.toThrow(message)
})
