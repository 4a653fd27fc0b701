import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vitest/config'

const source = (path: string): string => fileURLToPath(new URL(`src/${path}`, import.meta.url))

export default defineConfig({
  resolve: {
    alias: [
      { find: /^kube-deputy$/, replacement: source('index.ts') },
      { find: /^kube-deputy\/(\w+)$/, replacement: source('$1/index.ts') },
    ],
  },
  test: {
    include: ['{src,test,examples,bench}/**/*.test.ts'],
    testTimeout: 90_000,
    hookTimeout: 180_000,
    // Most tests wait on an API server, so there may be more workers than cores.
    maxWorkers: 3,
  },
})
