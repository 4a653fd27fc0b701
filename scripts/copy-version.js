// `npm version` runs this, so that package.json is the one place where the version is set. Helm reads only Chart.yaml.
import { readFileSync, writeFileSync } from 'node:fs'

const CHART = 'charts/kube-deputy/Chart.yaml'
const { version } = JSON.parse(readFileSync('package.json', 'utf8'))
writeFileSync(CHART, readFileSync(CHART, 'utf8').replaceAll(/^(version|appVersion): .*$/gm, `$1: ${version}`))
