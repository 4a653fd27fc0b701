import { hash } from 'node:crypto'

const LONGEST_USUAL_NAME = 253

/**
 * The name itself, or a digest of one that is overlong. RBAC objects can have names of hundreds of kilobytes, and
 * tenants write them. No real name contains `%`, so a digest is never taken for one.
 */
export function shortName(name: string): string {
  return name.length > LONGEST_USUAL_NAME ? `%${hash('sha256', name, 'hex')}` : name
}
