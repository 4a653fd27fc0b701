import { outbound } from '../../../index.js'

export type AddressCheck = outbound.AddressCheck

export function createAddressCheck(rules: outbound.AddressRules = {}): AddressCheck {
  return outbound.addressRule(rules, '--allow-addresses')
}
