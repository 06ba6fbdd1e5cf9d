"use strict";
SwaggerUIBundle({
  url: document.getElementById("reference").dataset.schema,
  dom_id: "#reference",
  validatorUrl: null,
  // Its own headings skip the second level.
  plugins: [({ React: { createElement, Fragment } }) => ({
    wrapComponents: {
      operations: (Operations) => (props) =>
        createElement(Fragment, null, createElement("h2", null, "Operations"), createElement(Operations, props)),
    },
  })],
});

// Swagger UI's dark theme hangs on a class, and not on the system's choice.
const dark = matchMedia("(prefers-color-scheme: dark)");
const followSystem = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
dark.addEventListener("change", followSystem);
followSystem();
