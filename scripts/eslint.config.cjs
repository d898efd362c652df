// CommonJS, because only `require` looks in NODE_PATH, which scripts/test points at the extension's ESLint.
module.exports = [require("@eslint/js").configs.recommended, { rules: { eqeqeq: "error", "prefer-const": "error" } }];
