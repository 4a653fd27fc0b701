// CommonJS, because only `require` is at once synchronous, lazy and visible to a bundler.
let re2js
exports.re2js = () => (re2js ??= require('re2js'))
