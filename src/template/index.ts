export { TemplateError } from './errors.js'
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
