// What ../build-images.sh builds.
import { readFileSync } from 'node:fs'
import { ownManifest } from '../../../src/support/own-package.js'

export const REPOSITORY = 'localhost/kube-deputy'
export const VERSION = ownManifest().version
export const IMAGE = `${REPOSITORY}:${VERSION}`
export const PACKAGES_IMAGE = `${IMAGE}-packages`
export const SOURCES_IMAGE = 'localhost/sources:1'
export const SCAFFOLD_IMAGE = 'localhost/bundler:1'
export const PREVIOUS_REPOSITORY = 'localhost/kube-deputy-previous'
export const PREVIOUS_COMMIT = readFileSync(new URL('../previous-release', import.meta.url), 'utf8').trim()
