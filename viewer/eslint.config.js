import js from "@eslint/js";
import globals from "globals";

const markup = "Names and source are data. Build elements with el(), never from markup.";

/** The modules of `folder` may import each other, and those of `others`. */
function mayImport(folder, others) {
  const allowed = ["\\./", ...others.map((other) => `\\.\\./${other}/`)].join("|");
  const message = `${folder}/ may import only from ${[folder, ...others].join("/, ")}/.`;
  return {
    files: [`${folder}/*.js`],
    rules: {
      "no-restricted-imports": ["error", { patterns: [{ regex: `^(?!${allowed})`, message }] }],
    },
  };
}

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      complexity: ["error", 20],
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"].map((property) => ({
          property,
          message: markup,
        })),
      ],
    },
  },
  mayImport("data", []),
  mayImport("widgets", ["data"]),
  mayImport("views", ["data", "widgets"]),
  {
    files: ["data/*.js"],
    rules: { "no-restricted-globals": ["error", "document", "history", "location", "window"] },
  },
];
