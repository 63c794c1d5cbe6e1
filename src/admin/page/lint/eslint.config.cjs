const js = require("@eslint/js");
const globals = require("globals");

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

module.exports = [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...MARKUP.map((property) => ({ property, message: "Names from users must stay text: use dom.js." })),
      ],
    },
  },
];
