// Which view an address stands for: #/, #/OPERATOR?search=&state=&page=, or #/OPERATOR/NAMESPACE/NAME.

/** @import { Operator, Reference } from "./types.js" */
import { search } from "./http.js";
import { address } from "./shell.js";

/** @typedef {{ search?: string, state?: string, page?: number }} Filter */

export function currentRoute() {
  const { path, query: values } = address();
  const [operator = "", ...key] = path.split("/").filter(Boolean).map(decode);
  const page = Number(values.get("page"));
  /** @type {Filter} */
  const filter = {
    search: values.get("search") ?? "",
    state: values.get("state") ?? "",
    page: Number.isSafeInteger(page) && page > 0 ? page : 0,
  };
  return { operator, cr: key.join("/"), filter };
}

/** @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/**
 * @param {string} operator
 * @param {Filter} [filter]
 */
export const toOperator = (operator, filter = {}) => `#/${encodeURIComponent(operator)}${search(filter)}`;

/**
 * @param {string} operator
 * @param {string} key
 */
export const toCr = (operator, key) =>
  `${toOperator(operator)}/${key.split("/").map(encodeURIComponent).join("/")}`;

/** @param {Reference} object */
export const keyOf = ({ namespace, name }) => [namespace, name].filter(Boolean).join("/");

/**
 * The view of an object, if one of the operators reconciles its kind.
 * @param {Operator[]} operators
 * @param {Reference} object
 * @param {string | null} [label] of the operator to prefer
 */
export function toObject(operators, object, label) {
  const group = object.apiVersion?.split("/").at(-2) ?? "";
  const fitting = operators.filter(
    (one) => one.kind === object.kind && (!object.apiVersion || one.group === group),
  );
  const operator = fitting.find((one) => one.label === label) ?? fitting[0];
  return operator && object.name ? toCr(operator.name, keyOf(object)) : null;
}
