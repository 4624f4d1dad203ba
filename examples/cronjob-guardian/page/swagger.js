// Starts Swagger UI.

/** @type {(options: object) => void} */
const swaggerUi = Reflect.get(globalThis, "SwaggerUIBundle");

// Without `validatorUrl: null` it would send the document's address to an outside service.
swaggerUi({ url: "openapi.json", dom_id: "#swagger", validatorUrl: null, tryItOutEnabled: true });
