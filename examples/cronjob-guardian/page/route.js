// Which view an address stands for: #/, #/cronjobs/NAMESPACE/NAME, the same with /JOB, #/alerts, #/monitors or
// #/channels. Filters and pages are in its query, so that every state can be linked to.

/** @import { Ref } from "./types.js" */
import { address } from "./runtime.js";

export function currentRoute() {
  const [section = "cronjobs", namespace = "", name = "", job = ""] = address()
    .path.split("/")
    .filter(Boolean);
  return { section, namespace, name, job };
}

export const searched = () => address().query.get("search") ?? "";

/**
 * The value of a key in the query, if it is one of these.
 * @param {string} key
 * @param {string[]} values
 */
export const chosen = (key, values) => values.find((value) => value === address().query.get(key));

/**
 * A CronJob's path, which is the same in the API and after `#/`.
 * @param {Ref} cronjob
 */
export const pathOf = ({ namespace, name }) =>
  `cronjobs/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;
