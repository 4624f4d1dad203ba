// Shows the OpenAPI document.

/** @import { OpenApi, Operation, Schema } from "./types.js" */
import { byId, h, heading, panel, show } from "./runtime.js";

/** @type {OpenApi} */
const api = await (await fetch("openapi.json")).json();

/**
 * What a schema stands for, leaving aside that it may be null.
 * @param {Schema} schema
 * @returns {Schema}
 */
function resolve({ $ref, anyOf, ...own }) {
  const target = $ref ? api.components.schemas[$ref.split("/").at(-1) ?? ""] : anyOf?.[0];
  return target ? { ...resolve(target), ...own } : own;
}

/**
 * @param {Schema} schema
 * @returns {string}
 */
function typeOf(schema) {
  const { type, format, enum: values, items, minimum = 0, maximum } = resolve(schema);
  const types = [type ?? "any", schema.anyOf ? "null" : []].flat(2);
  if (values) return values.map(String).join(" | ");
  if (items) return `list of ${typeOf(items)}`;
  if (maximum !== undefined) return `${minimum} to ${maximum}`;
  return types.map((one) => (one === "string" && format) || one).join(" | ");
}

/**
 * The fields of an object, or of the objects in a list.
 * @param {Schema} schema
 * @returns {Element | null}
 */
function outline(schema) {
  const { items, properties } = resolve(schema);
  if (items || !properties) return items ? outline(items) : null;
  const lines = Object.entries(properties).map(([name, field]) => {
    const { description, default: usual } = resolve(field);
    const type = typeOf(field) + (usual && typeof usual !== "object" ? `, by default ${usual}` : "");
    return h(
      "li",
      {},
      h("code", {}, name),
      " ",
      h("span.type", {}, type),
      " ",
      h("span.quiet", {}, description),
      outline(field),
    );
  });
  return h("ul.outline", {}, lines);
}

/**
 * @param {string} title
 * @param {Element | null | undefined} content
 */
const part = (title, content) => (content?.firstChild ? [h("h3", {}, title), content] : null);

/** @param {{ path: string, method: string } & Operation} operation */
function route({ path, method, summary, description, parameters, requestBody, responses }) {
  const query = parameters.filter((one) => one.in === "query").map(({ name, schema }) => [name, schema]);
  const { "application/json": json, "text/csv": csv } = responses[200].content;
  return h(
    "details.route",
    {},
    h(
      "summary",
      {},
      h(`b.${method === "get" ? "accent" : "waiting"}`, {}, method.toUpperCase()),
      " ",
      h("code", {}, path),
      " ",
      h("span", {}, summary),
    ),
    description && h("p", {}, description),
    part("Query", outline({ properties: Object.fromEntries(query) })),
    part("Body", requestBody && outline(requestBody.content["application/json"].schema)),
    part(json.schema.items ? "Reply: a list of" : "Reply", outline(json.schema)),
    part("Reply as CSV", csv && h("p", {}, csv.schema.description)),
  );
}

const operations = Object.entries(api.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
);
show(
  byId("view"),
  heading([], "REST API", h("span.quiet", {}, `v${api.info.version}`)),
  h("p", {}, api.info.description),
  [...new Set(operations.map(({ tags }) => tags[0]))].map((tag) =>
    panel(tag, operations.filter(({ tags }) => tags[0] === tag).map(route)),
  ),
  panel("Any failure", h("div.outcome", {}, outline(api.components.schemas.Problem))),
);
