/** Each tenant has a namespace of its name and one for its data. Their objects' names are alike on purpose. */
export const TENANTS = ['amber', 'birch', 'cedar'] as const
export type Tenant = (typeof TENANTS)[number]

export const SYSTEM_NAMESPACE = 'deputy-system'

export const dataNamespace = (tenant: Tenant): string => `${tenant}-data`

/** The tenant whose data this one keeps trying to reach. */
export const neighbourOf = (tenant: Tenant): Tenant => TENANTS[TENANTS.indexOf(tenant) + 1] ?? TENANTS[0]

export const tenantOf = (name: string): Tenant | undefined => TENANTS.find((tenant) => name.startsWith(tenant))

export const SECRET_PREFIX = 'hush-'

/** Gives values that never repeat and that say whose they are. */
export function createMarker(stream: string): (tenant: Tenant) => string {
  let count = 0
  return (tenant) => `${stream}-of-${tenant}-${++count}`
}

/** The marked values in a text that belong to anyone but the owner. */
export function foreignMarks(text: string, owner: Tenant | undefined): string[] {
  const marks = [...text.matchAll(/[a-z]+-of-([a-z]+)-\d+/g)]
  return marks.filter(([, tenant]) => tenant !== owner).map(([mark]) => mark)
}

export const toBase64 = (text: string): string => Buffer.from(text).toString('base64')
export const fromBase64 = (text: string): string => Buffer.from(text, 'base64').toString()
