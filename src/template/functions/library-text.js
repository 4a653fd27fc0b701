// The build replaces this module with its value, so that a bundled program can start a worker without any file.
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'

const textOf = (name) => readFileSync(createRequire(import.meta.url).resolve(name), 'utf8')

export default { bcryptjs: textOf('bcryptjs'), re2js: textOf('re2js') }
