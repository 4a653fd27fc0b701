// Go's text/template with Sprig. It knows nothing of Kubernetes.
//
// - A template gives the output, and the error text, that Go gives. test/template compares the two.
// - Data is copied on its way in and out, so a template can neither change nor call anything that it was not given.
// - Every render is bounded in steps, time and memory, and lets the event loop run as it goes.
// - With `missingValues: 'refuse'`, neither a missing value nor anything converted from it is printed.
// - Whatever is computed from a `sensitive` function's result is reported as such, and no error message quotes it.
export { TemplateError } from './errors.js'
export { highestVersion } from './functions/semver.js'
export { parseTemplate, renderTemplate } from './template.js'
export type {
  ParameterType,
  ParseOptions,
  RenderOptions,
  Template,
  TemplateAction,
  TemplateCommand,
  TemplateFunction,
  TemplateLimits,
  TypedFunction,
} from './types.js'
export { type GoValue, go } from './values/host.js'
