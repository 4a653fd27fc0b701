import type * as Re2 from 're2js' with { 'resolution-mode': 'import' }

export function re2js(): typeof Re2
