import type { Functions } from '../values/signature.js'

/** Adds `mustName` for each `name`. In a template, a function that panics and one that returns an error are alike. */
export function withMustForms(functions: Functions): Functions {
  const mustForms = Object.entries(functions).map(([name, callable]) => [mustName(name), callable] as const)
  return { ...functions, ...Object.fromEntries(mustForms) }
}

export function mustName(name: string): string {
  return `must${name.charAt(0).toUpperCase()}${name.slice(1)}`
}
