import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vitest/config'
import { BaseSequencer, type TestSpecification } from 'vitest/node'

const source = (path: string): string => fileURLToPath(new URL(`src/${path}`, import.meta.url))

// ytt is built with Go, which `npm test` does not need.
const NEEDS_YTT = '{src,test}/**/*.ytt.test.ts'
// These run against docker-registry, skopeo, umoci, sops, gpg, cue, promtool and a kubelet in Go. `.ci/programs` installs them.
const NEEDS_PROGRAMS = '{src,test}/**/*.programs.test.ts'
// These need a cluster that runs pods, which `npm run test:node` starts.
const NEEDS_NODE = 'test/node/**/*.test.ts'
const hasNode = Boolean(process.env.KUBE_DEPUTY_THROWAWAY_KUBECONFIG)

/** The files share one node, so a failure is easier to repeat if their order is always the same. */
class ByName extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return files.toSorted((a, b) => a.moduleId.localeCompare(b.moduleId))
  }
}

const ON_A_NODE = {
  extends: true as const,
  test: {
    name: 'node',
    include: [NEEDS_NODE],
    setupFiles: ['test/node/support/patience.ts'],
    // Each file installs the chart, whose webhooks cover the whole cluster.
    fileParallelism: false,
    testTimeout: 3_600_000,
    hookTimeout: 3_600_000,
  },
}

export default defineConfig({
  resolve: {
    alias: [
      { find: /^kube-deputy$/, replacement: source('index.ts') },
      { find: /^kube-deputy\/(\w+)$/, replacement: source('$1/index.ts') },
    ],
  },
  test: {
    projects: [
      {
        extends: true,
        test: {
          name: 'main',
          include: ['{src,test,examples,bench}/**/*.test.ts'],
          exclude: [NEEDS_YTT, NEEDS_PROGRAMS, NEEDS_NODE, '**/node_modules/**'],
        },
      },
      { extends: true, test: { name: 'ytt', include: [NEEDS_YTT] } },
      { extends: true, test: { name: 'programs', include: [NEEDS_PROGRAMS] } },
      // Only when a cluster is given, so that no other run of vitest ever reaches for one.
      ...(hasNode ? [ON_A_NODE] : []),
    ],
    sequence: hasNode ? { sequencer: ByName } : {},
    setupFiles: ['test/support/strict-waits.ts'],
    testTimeout: 90_000,
    hookTimeout: 180_000,
    // Most tests wait on an API server, so there may be more workers than cores.
    maxWorkers: 3,
  },
})
