/** The CommonJS source of each library that runs in the worker. */
declare const text: Readonly<Record<'bcryptjs' | 're2js', string>>
export default text
