import type { LookupAddress } from 'node:dns'
import { lookup } from 'node:dns/promises'
import type { LookupFunction } from 'node:net'
import { type AddressCheck, addressRule, type AddressRules } from '../../../support/addresses.js'
import { PackageError } from '../errors.js'

export type { AddressCheck }

export function createAddressCheck(rules: AddressRules = {}): AddressCheck {
  return addressRule(rules, '--allow-addresses')
}

export type Addresses = readonly [LookupAddress, ...LookupAddress[]]

/** Resolves a URL's host once. Dial only what this returns, so that a second answer from DNS cannot differ. */
export async function resolveAllowed(host: string, check: AddressCheck): Promise<Addresses> {
  const found = await lookup(host.replace(/^\[(.*)\]$/, '$1'), { all: true })
  let refusal: unknown = new PackageError(`${host} has no address`)
  const [first, ...rest] = found.filter(({ address }) => {
    try {
      check(address)
      return true
    } catch (error) {
      refusal = error
      return false
    }
  })
  if (!first) throw refusal
  return [first, ...rest]
}

/** A `lookup` for sockets that answers with addresses already checked. */
export function pinnedLookup(addresses: Addresses): LookupFunction {
  const [{ address, family }] = addresses
  return (_host, { all }, answer) =>
    process.nextTick(() => (all ? answer(null, [...addresses]) : answer(null, address, family)))
}
