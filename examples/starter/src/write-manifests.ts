import { parseArgs } from 'node:util'
import { writeChart, writeKustomization } from 'kube-deputy/packaging'
import { NAME } from './controller.js'
import { manifests } from './manifests.js'

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: { helm: { type: 'boolean' }, version: { type: 'string', default: '0.1.0' } },
})
const [image] = positionals
if (!image) {
  console.error('name the image: npm run manifests -- IMAGE [--helm] [--version VERSION]')
  process.exit(1)
}

await writeKustomization('deploy', manifests(image))
console.log('Wrote deploy/. To install it: kubectl apply --server-side -k deploy')
if (values.helm) {
  await writeChart('chart', manifests(image), { name: NAME, version: values.version, namespace: NAME })
  console.log(`Wrote chart/. To install it: helm install ${NAME} chart --namespace ${NAME} --create-namespace`)
}
