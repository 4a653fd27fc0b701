/**
 * `deputy init`: a small controller project.
 *
 * - It overwrites nothing, and writes no file unless it can write them all in new places.
 * - The project depends on this very package, never on a name that a registry might give to another.
 */
export { createProject } from './create.js'
