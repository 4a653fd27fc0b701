import { type AddressCheck, addressRule, type AddressRules } from '../../../support/addresses.js'

export type { AddressCheck }

export function createAddressCheck(rules: AddressRules = {}): AddressCheck {
  return addressRule(rules, '--allow-addresses')
}
