// Without `validatorUrl: null`, Swagger UI would send this page's address to swagger.io.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", validatorUrl: null, deepLinking: true });
