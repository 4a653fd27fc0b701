export { prometheus } from './libraries.cjs'
