import { type AccountKey, keyText } from '../../../index.js'
import { findRole, type RoleMap } from './role-map.js'
import { ONE_DAY_SECONDS, type RoleSettings, type Settings } from './settings.js'

/** What is known of one account, from each place that can give it an identity. */
export interface Sources {
  /** The account, if it exists, with what `readAccountAnnotations` made of it. */
  readonly account: { readonly value: RoleSettings | undefined } | undefined
  readonly roles?: RoleMap | undefined
  /** From `parseCredentialsFile`. */
  readonly containerCredentials?: ReadonlySet<string> | undefined
}

export interface Identity {
  readonly account: AccountKey
  readonly method: 'sts_web_identity' | 'container_credentials'
  readonly source: 'credentials file' | 'annotation' | 'ConfigMap'
  /** Empty for container credentials. */
  readonly roleArn: string
  readonly audience: string
  readonly regionalSts: boolean
  readonly tokenExpiration: number
  readonly region: string
  readonly roleSessionName: string
}

function complete(account: AccountKey, source: Identity['source'], role: RoleSettings, settings: Settings): Identity {
  const web = source !== 'credentials file'
  return {
    account,
    method: web ? 'sts_web_identity' : 'container_credentials',
    source,
    roleArn: web ? (role.roleArn ?? '') : '',
    audience: web ? (role.audience ?? settings.webIdentity.audience) : settings.containerCredentials.audience,
    regionalSts: role.regionalSts ?? settings.regionalSts,
    tokenExpiration: role.tokenExpiration ?? settings.tokenExpiration,
    region: role.region ?? settings.region,
    roleSessionName: role.roleSessionName ?? settings.roleSessionName,
  }
}

/** Whether the ConfigMap has any say in what the account gets. */
export function dependsOnRoles(key: AccountKey, { account, containerCredentials }: Sources): boolean {
  return !account || !(account.value?.roleArn || containerCredentials?.has(keyText(key)))
}

/** The first that applies: the credentials file, the account's role annotation, the ConfigMap. */
export function chooseIdentity(key: AccountKey, sources: Sources, settings: Settings): Identity | undefined {
  const { account, roles, containerCredentials } = sources
  if (containerCredentials?.has(keyText(key))) {
    if (account) return complete(key, 'credentials file', account.value ?? {}, settings)
    const entry = findRole(roles, key)
    const role = entry?.key === keyText(key) ? entry.role : { regionalSts: false, tokenExpiration: ONE_DAY_SECONDS }
    return complete(key, 'credentials file', role, settings)
  }
  if (account?.value?.roleArn) return complete(key, 'annotation', account.value, settings)
  const role = findRole(roles, key)?.role
  return role?.roleArn ? complete(key, 'ConfigMap', role, settings) : undefined
}
