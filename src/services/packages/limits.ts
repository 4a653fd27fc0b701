import { heapLimitBytes } from '../../index.js'

const MIB = 1024 * 1024

/** The limits are made for the chart's 2 GiB, half of which is heap. In a smaller pod, one sync must not take it all. */
const SHARE = [1, 1 / 2].find((share) => heapLimitBytes() >= share * 1000 * MIB) ?? 1 / 4
/** Files lie outside the heap, and are not copied as often as parsed values are. */
const FILE_SHARE = Math.min(2 * SHARE, 1)

/** What one App may cost. docs/services/packages/operating.md lists those that large packages come near. */
export const LIMITS = {
  downloadBytes: 64 * MIB * FILE_SHARE,
  unpackedBytes: 128 * MIB * FILE_SHARE,
  files: 20_000,
  pathBytes: 1024,
  /** A manifest, an image's configuration, a token or a page of tags. */
  registryReplyBytes: 4 * MIB,
  layers: 128,
  tags: 100_000,
  tagPages: 2000,
  /** The entries of one lock, and the distinct references that one kbld step pins. */
  images: 5000,
  searchRules: 256,
  submodules: 64,
  /** Symbolic links behind one another, charts packed within charts, and nested submodules or image indexes. */
  indirections: 8,
  programMemoryBytes: 1024 * MIB * SHARE,
  outputBytes: 32 * MIB * SHARE,
  documentBytes: 8 * MIB,
  /** Keys, values, punctuation and runs of white space. Large CRDs must fit in the smallest pod too. */
  documentTokens: Math.min(500_000, 800_000 * SHARE),
  outputValues: 2_000_000 * SHARE,
  /** In a registry's reply, and in a chart index that is JSON. */
  replyValues: 100_000,
  indexValues: 3_000_000 * SHARE,
  /** The Secrets and ConfigMaps that one App names. */
  inputBytes: 32 * MIB * SHARE,
  /** The lookups of one chart, and their answers together. */
  lookups: 1000,
  lookupBytes: 32 * MIB * SHARE,
  /** Helm's output, compressed. */
  storedRenderBytes: 6 * MIB,
  nesting: 200,
  symbolicLinks: 256,
  /** How many batches change rules may split a deploy into. */
  batches: 100,
  /** The change groups and rules of all objects together, the built-in ones included. */
  changeRules: 100_000,
  kappConfigBytes: MIB / 8,
  matchers: 500,
  regexes: 64,
  objects: 5000,
  /** One search by label: its requests, the objects that they return, and those of them that are the App's. */
  searchLists: 12_000,
  searchObjects: 100_000,
  searchBytes: 512 * MIB,
  searchFinds: 10_000,
  /** The inventory shares its App's 1.5 MiB in etcd. */
  inventoryBytes: MIB / 2,
} as const

/** A sync that goes past one of these is a large one, and waits for its turn. */
export const LARGE = {
  downloadBytes: 16 * MIB * SHARE,
  unpackedBytes: 16 * MIB * SHARE,
  programMemoryBytes: 128 * MIB * SHARE,
  outputBytes: 2 * MIB * SHARE,
  outputValues: 250_000 * SHARE,
} as const

export function sizeText(bytes: number): string {
  return bytes >= MIB ? `${bytes / MIB} MiB` : `${bytes / 1024} KiB`
}
