// Leaves in node_modules what the services need: the dependencies and the optional peers, as locked.
import { execFileSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'

const text = readFileSync('package.json', 'utf8')
const { name, version, dependencies, peerDependencies } = JSON.parse(text)
writeFileSync('package.json', JSON.stringify({ name, version, dependencies: { ...dependencies, ...peerDependencies } }))
try {
  execFileSync('npm', ['prune', '--ignore-scripts', '--no-audit', '--no-fund', '--no-save'], { stdio: 'inherit' })
} finally {
  writeFileSync('package.json', text)
}
