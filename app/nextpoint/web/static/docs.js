// Without `validatorUrl: null`, Swagger UI may ask swagger.io for a badge.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#swagger-ui", deepLinking: true, validatorUrl: null });
