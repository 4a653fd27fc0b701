/** The cases that test/node runs under the kernel's own limit: those that take the most memory in little time. */
export const ON_A_NODE = {
  'pod-identity': ['35 bodies of 600,000 empty objects'],
  'app-labels': ['35 bodies of 600,000 empty objects'],
  policies: ['six accounts that list 50 MB each'],
  packages: ['a chart that takes all of its memory', '32 MiB of output in 16 namespaces'],
  secrets: ['one template with 200 full inputs'],
} as const
