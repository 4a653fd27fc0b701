import { type AccessPolicy, accountAccessPolicy } from '../../index.js'
import { Certificate, SecretExport, SecretTemplate } from './kinds.js'

/** A name that is computed could turn out to be any, and only a right to all Secrets covers the name `*`. */
const READ_BY_THE_SERVICE =
  "object.spec.?serviceAccountName.orValue('') != '' ? [] : " +
  "object.spec.inputResources.map(input, input.ref.name.matches('^[a-z0-9.-]*$') ? input.ref.name : '*')"

/** Whoever names an account, or a Secret that the service reads with its own rights, must be able to use it. */
export function accessPolicies(): AccessPolicy[] {
  return [
    accountAccessPolicy(SecretTemplate, {
      accounts: ['spec.serviceAccountName'],
      secrets: [{ expression: READ_BY_THE_SERVICE }],
    }),
    accountAccessPolicy(SecretExport, { secrets: ['metadata.name'] }),
    accountAccessPolicy(Certificate, { secrets: ['spec.caRef.name'] }),
  ]
}
