/**
 * `deputy types`: typed kinds from CRD files, or from a cluster's OpenAPI.
 *
 * - A schema's text reaches the module only as a comment or a quoted string, never as code.
 * - It never overwrites a file that it did not generate.
 */
export { generateTypes } from './generate.js'
export { saveTypes } from './save.js'
