// The pieces that the views share.

/** @import { Content, Query } from "./runtime.js" */
/** @import { CronJob, Ref } from "./types.js" */
import { chosen, pathOf } from "./route.js";
import { ago, duration, empty, h, search, withQuery } from "./runtime.js";

const NONE = "–";

/** @type {Record<string, string>} */
const TONES = {
  ...{ healthy: "ready", success: "ready", ready: "ready", resolved: "ready" },
  ...{ critical: "failing", failed: "failing", "not ready": "failing" },
  ...{ warning: "waiting", "check monitor": "waiting", "selects nothing": "waiting", running: "accent" },
};

/** @param {string} state */
export const toneOf = (state) => (Object.hasOwn(TONES, state) && TONES[state]) || "neutral";

/** @param {string} state */
export const badge = (state) => h(`span.badge.${toneOf(state)}`, {}, state);

/**
 * A monitor with a mistake cannot vouch for a CronJob's health.
 * @param {CronJob} cronjob
 */
export const health = ({ status, invalidMonitors }) =>
  badge(status === "healthy" && invalidMonitors.length > 0 ? "check monitor" : status);

/**
 * The badges that a CronJob has besides its health.
 * @param {CronJob} cronjob
 */
export const marks = ({ suspended, activeJobs }) => [
  suspended && badge("suspended"),
  activeJobs.length > 0 && badge("running"),
];

/** @param {number | null} rate */
export const percent = (rate) => (rate === null ? NONE : `${Math.floor(rate * 10 + 1e-9) / 10}%`);

/** @param {number | null} seconds zero if a run's start is unknown */
export const took = (seconds) => (seconds ? duration(Math.round(seconds), 2) : NONE);

/** @param {string | null | undefined} time */
export const when = (time) => ago(time) ?? NONE;

/**
 * What a narrow screen shows below a name, in place of the columns that it has no room for.
 * @param {Content[]} content
 */
export const narrow = (...content) => h("p.message.narrow", {}, ...content);

/** @param {Ref} cronjob */
export function mention(cronjob) {
  return h("a", { href: `#/${pathOf(cronjob)}` }, h("span.quiet", {}, `${cronjob.namespace}/`), cronjob.name);
}

/** @param {string | null} text */
export const fix = (text) => text && h("p.fix", {}, h("b", {}, "Suggested fix: "), text);

/**
 * @param {string} name
 * @param {Content} value
 * @param {Content} note
 */
export function figure(name, value, note) {
  return h("div.panel", {}, h("div.quiet", {}, name), h("div.value", {}, value), h("div.quiet", {}, note));
}

/**
 * Names and values; a name without a value is left out.
 * @param {Record<string, Content>} pairs
 */
export function fields(pairs) {
  const given = Object.entries(pairs).filter(([, value]) => value || value === 0);
  return h(
    "dl.fields",
    {},
    given.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/**
 * Links that set a key of the query, and go back to the first page.
 * @param {string} key
 * @param {[string, Content][]} options values and their names; the empty value is the default
 */
export function choices(key, options) {
  const current =
    chosen(
      key,
      options.map(([value]) => value),
    ) ?? "";
  const links = options.map(([value, name]) =>
    h(
      "a",
      { href: withQuery({ [key]: value, page: 0, past: 0 }), "aria-current": value === current && "true" },
      name,
    ),
  );
  return h("nav.choices", { "aria-label": `Choice of ${key}` }, links);
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string | number} key
 * @param {[string, string, (item: T) => Content][]} columns a name, its classes, and its cell
 * @param {string} otherwise
 */
export function table(items, key, columns, otherwise) {
  if (items.length === 0) return empty(otherwise);
  const head = columns.map(([name, classes]) => h(`th.${classes}`, { scope: "col" }, name));
  const rows = items.map((item) =>
    h(
      "tr",
      { "data-key": key(item) },
      columns.map(([, classes, cell]) => h(`td.${classes}`, {}, cell(item))),
    ),
  );
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows));
}

/**
 * A button that posts to a route.
 * @param {string} name
 * @param {string} route
 * @param {string} [question] to confirm first
 */
export const action = (name, route, question) =>
  h("button", { "data-post": route, "data-question": question }, name);

/**
 * @param {string} route
 * @param {Query} query
 */
export function downloads(route, query) {
  const buttons = ["csv", "json"].map((format) =>
    h("button", { "data-download": route + search({ ...query, format }) }, `Export ${format.toUpperCase()}`),
  );
  return h("div.buttons", {}, buttons);
}
