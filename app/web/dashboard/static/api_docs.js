"use strict";

// A link inside an operation's button confuses screen readers. Opening one still sets the address.
const withoutNestedLinks = {
  wrapComponents: {
    DeepLink: (Link, { React }) => (props) => React.createElement(Link, { ...props, enabled: false }),
  },
};

// With no validator, Swagger UI sends the document to no one.
SwaggerUIBundle({ url: "/openapi.json", dom_id: "#api-docs", deepLinking: true, validatorUrl: null, plugins: [withoutNestedLinks] });
