// The pieces that the views share.

/** @import { Query } from "./api.js" */
/** @import { Content } from "./runtime.js" */
/** @import { CronJob, Pagination, Ref } from "./types.js" */
import { search } from "./api.js";
import { chosen, pathOf, withQuery } from "./route.js";
import { empty, h, number } from "./runtime.js";

const NONE = "–";

/** @type {Record<string, string>} */
const TONES = {
  ...{ healthy: "ready", success: "ready", ready: "ready", resolved: "ready", live: "ready" },
  ...{ critical: "failing", failed: "failing", offline: "failing", "not ready": "failing" },
  ...{ warning: "waiting", running: "accent" },
};

/** @type {[number, string][]} */
const UNITS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
];

/** @param {string} state */
export const toneOf = (state) => (Object.hasOwn(TONES, state) && TONES[state]) || "neutral";

/** @param {string} state */
export const badge = (state) => h(`span.badge.${toneOf(state)}`, {}, state);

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

/**
 * In its two largest units.
 * @param {number | null} seconds
 */
export function duration(seconds) {
  if (seconds === null) return NONE;
  const whole = Math.round(seconds);
  const at = UNITS.findIndex(([size]) => whole >= size);
  if (at < 0) return "0 s";
  const [[size, unit], [smaller, part] = [1, ""]] = UNITS.slice(at);
  const rest = Math.floor((whole % size) / smaller);
  return `${Math.floor(whole / size)} ${unit}${rest > 0 ? ` ${rest} ${part}` : ""}`;
}

/** @param {string} time */
export const exactly = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

/**
 * How long ago, or how soon.
 * @param {string | null | undefined} time
 */
export function when(time) {
  if (!time) return NONE;
  const ahead = (Date.parse(time) - Date.now()) / 1000;
  const [size, unit] = UNITS.find(([size]) => Math.abs(ahead) >= size) ?? [1, "s"];
  const span = `${Math.floor(Math.abs(ahead) / size)} ${unit}`;
  const text = Math.abs(ahead) < 2 ? "just now" : ahead > 0 ? `in ${span}` : `${span} ago`;
  return h("time", { datetime: time, title: exactly(time) }, text);
}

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
 * @param {string} key that of the page's number in the query
 * @param {Pagination} pagination
 */
export function pager(key, { total, limit, offset, hasMore }) {
  if (offset === 0 && !hasMore) return null;
  /** @type {(name: string, page: number, exists: boolean) => Element} */
  const link = (name, page, exists) =>
    h(
      "a.button",
      { href: exists && withQuery({ [key]: page }), "aria-disabled": !exists && "true", "data-key": name },
      name,
    );
  const [page, last] = [offset / limit, Math.max(0, Math.ceil(total / limit) - 1)];
  const range = offset < total ? `${number(offset + 1)}–${number(Math.min(total, offset + limit))}` : "None";
  return h(
    "p.foot.pager",
    {},
    h("span.quiet", {}, `${range} of ${number(total)}`),
    link("Previous", Math.min(page - 1, last), page > 0),
    link("Next", page + 1, hasMore),
  );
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
