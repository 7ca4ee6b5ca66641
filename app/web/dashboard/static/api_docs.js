// With no validator, Swagger UI sends the document to no one.
SwaggerUIBundle({ url: "/openapi.json", dom_id: "#api-docs", deepLinking: true, validatorUrl: null });
