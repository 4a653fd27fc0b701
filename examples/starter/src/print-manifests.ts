import { manifests } from './manifests.js'

const [image] = process.argv.slice(2)
if (image) {
  console.log(JSON.stringify({ apiVersion: 'v1', kind: 'List', items: manifests(image) }, undefined, 2))
} else {
  console.error('name the image: npm run -s manifests -- IMAGE')
  process.exitCode = 1
}
