import { z } from 'zod'
import { defineResource } from '../../index.js'
import {
  appSpec,
  appStatus,
  commonStatus,
  installFields,
  sourceFields,
  syncStatus,
  versionSelection,
} from './schemas.js'
import { VERSION_PATTERN } from './versions.js'

const version = 'v1alpha1'
const text = z.string().optional()
const description = { name: 'Description', jsonPath: '.status.friendlyDescription' }

export const App = defineResource({
  group: 'kappctrl.k14s.io',
  version,
  kind: 'App',
  description: 'Fetches configuration, templates it, and keeps the result deployed as a service account.',
  categories: ['carvel'],
  spec: appSpec,
  status: appStatus,
  printerColumns: [description, { name: 'Since-Deploy', jsonPath: '.status.deploy.startedAt', type: 'date' }],
})
export type App = ReturnType<typeof App.parse>

const limit = z.object({ constraints: text }).optional()

export const PACKAGE_REF_NAME = /^[a-z0-9-]+(\.[a-z0-9-]+){2,}$/

export const packageSpec = z.object({
  refName: z.string().max(253).regex(PACKAGE_REF_NAME),
  version: z.string().max(253).regex(VERSION_PATTERN),
  template: z.object({ spec: appSpec }),
  kubernetesVersionSelection: limit,
  kappControllerVersionSelection: limit,
  valuesSchema: z.object({ openAPIv3: z.looseObject({}).optional() }).optional(),
  releasedAt: z.string().nullish(),
  releaseNotes: text,
  capacityRequirementsDescription: text,
  licenses: z.array(z.string()).optional(),
  includedSoftware: z.array(z.looseObject({})).optional(),
})

/** The name of a custom resource can hold neither "+" nor capitals, though a version can. */
export const storedName = (published: string): string => published.replace('+', '-').toLowerCase()

export const Package = defineResource({
  group: 'data.packaging.carvel.dev',
  version,
  kind: 'Package',
  description: "One version of a package: the template of its App. Its name is '<refName>.<version>'.",
  shortNames: ['pkg'],
  spec: packageSpec,
  validations: [
    {
      rule: "self.metadata.name == self.spec.refName + '.' + self.spec.version.replace('+', '-').lowerAscii()",
      message: 'the name of a Package must be <spec.refName>.<spec.version>, in lower case and with "-" for "+"',
    },
  ],
  selectableFields: ['.spec.refName'],
  printerColumns: [
    { name: 'PackageMetadata Name', jsonPath: '.spec.refName' },
    { name: 'Version', jsonPath: '.spec.version' },
  ],
})
export type Package = ReturnType<typeof Package.parse>

export const metadataSpec = z.object({
  displayName: text,
  shortDescription: text,
  longDescription: text,
  providerName: text,
  supportDescription: text,
  iconSVGBase64: text,
  categories: z.array(z.string()).optional(),
  maintainers: z.array(z.object({ name: text })).optional(),
})

export const PackageMetadata = defineResource({
  group: 'data.packaging.carvel.dev',
  version,
  kind: 'PackageMetadata',
  plural: 'packagemetadatas',
  description: 'Describes a package, whatever its version.',
  shortNames: ['pkgm'],
  spec: metadataSpec,
  validations: [
    {
      // A name with other characters has its own error from the server already.
      rule: "self.metadata.name.matches('^[^.]+[.][^.]+[.]|[^a-z0-9.-]')",
      message: 'the name of a PackageMetadata is the refName of its Packages, such as shop.example.com',
    },
  ],
  printerColumns: [
    { name: 'Display Name', jsonPath: '.spec.displayName' },
    { name: 'Categories', jsonPath: '.spec.categories' },
    { name: 'Short Description', jsonPath: '.spec.shortDescription' },
  ],
})

export const PackageInstall = defineResource({
  group: 'packaging.carvel.dev',
  version,
  kind: 'PackageInstall',
  description: 'Selects a version of a Package, and owns the App that installs it.',
  shortNames: ['pkgi'],
  categories: ['carvel'],
  spec: z.object({
    ...installFields,
    packageRef: z.object({ refName: text, versionSelection: versionSelection.optional() }).optional(),
    values: z.array(z.object({ secretRef: z.object({ name: z.string().min(1), key: text }).optional() })).optional(),
  }),
  status: commonStatus.extend({ version: text, lastAttemptedVersion: text }),
  printerColumns: [
    { name: 'Package name', jsonPath: '.spec.packageRef.refName' },
    { name: 'Package version', jsonPath: '.status.version' },
    description,
  ],
})
export type PackageInstall = ReturnType<typeof PackageInstall.parse>

export const PackageRepository = defineResource({
  group: 'packaging.carvel.dev',
  version,
  kind: 'PackageRepository',
  description: 'Fetches Packages and PackageMetadata, and keeps them in its own namespace.',
  shortNames: ['pkgr'],
  categories: ['carvel'],
  spec: z.object({ fetch: z.looseObject(sourceFields).optional(), paused: z.boolean().optional(), syncPeriod: text }),
  status: syncStatus,
  printerColumns: [description],
})
export type PackageRepository = ReturnType<typeof PackageRepository.parse>
