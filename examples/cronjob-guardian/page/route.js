// Which view an address stands for: #/, #/cronjobs/NAMESPACE/NAME, the same with /JOB, #/alerts or #/channels.
// Filters and pages are in its query, so that every state can be linked to.

/** @import { Query } from "./api.js" */
/** @import { Ref } from "./types.js" */
import { search } from "./api.js";

export function currentRoute() {
  const [path = "", query] = location.hash.replace(/^#\/?/, "").split("?");
  const [section = "cronjobs", namespace = "", name = "", job = ""] = path.split("/").filter(Boolean);
  return { path, section, namespace, name, job, query: new URLSearchParams(query) };
}

/**
 * The address of this view, with other values in its query.
 * @param {Query} changes
 */
export function withQuery(changes) {
  const { path, query } = currentRoute();
  return `#/${path}${search({ ...Object.fromEntries(query), ...changes })}`;
}

/**
 * The value of a key in the query, if it is one of these.
 * @param {string} key
 * @param {string[]} values
 */
export const chosen = (key, values) => values.find((value) => value === currentRoute().query.get(key));

/**
 * The `limit` and `offset` of the page number under a key of the query.
 * @param {string} key
 * @param {number} limit
 */
export function paging(key, limit) {
  const page = Number(currentRoute().query.get(key));
  return { limit, offset: Number.isInteger(page) && page > 0 && page < 1e7 ? page * limit : 0 };
}

/**
 * A CronJob's path, which is the same in the API and after `#/`.
 * @param {Ref} cronjob
 */
export const pathOf = ({ namespace, name }) =>
  `cronjobs/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;
