// The pieces that the views share.

/** @import { Content } from "./dom.js" */
/** @import { Counts, Operator, Overview, Reference, State, Summary } from "./types.js" */
import { h } from "./dom.js";
import { keyOf, toCr, toObject } from "./route.js";
import { address, withQuery } from "./shell.js";
import { ago } from "./time.js";

const ROWS_UNFOLDED = 10;

/** Worst first. @type {State[]} */
export const STATES = ["failing", "waiting", "gated", "pending", "ready"];

/** @type {Record<string, string>} */
const TONES = {
  ...{ ready: "ready", healthy: "ready", True: "ready" },
  ...{ failing: "failing", failed: "failing", degraded: "failing", duplicated: "failing" },
  ...{ waiting: "waiting", Warning: "waiting", False: "waiting", blocked: "waiting", undelivered: "waiting" },
};

/** @param {string} state */
export const toneOf = (state) => (Object.hasOwn(TONES, state) && TONES[state]) || "neutral";

/**
 * A state in a colour, a shape and a word.
 * @param {string} state
 * @param {string} [text]
 */
export const badge = (state, text = state) => h(`span.badge.${toneOf(state)}`, {}, text);

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/**
 * @param {number} value
 * @param {string} one
 * @param {string} [many]
 */
export const counted = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

/** @param {Counts} counts */
export const total = (counts) => STATES.reduce((sum, state) => sum + (counts[state] ?? 0), 0);

/** @param {Counts} counts */
export const present = (counts) => STATES.filter((state) => counts[state]);

/** @param {Counts} counts */
export function bar(counts) {
  const parts = present(counts).map((state) =>
    h(`span.${toneOf(state)}`, { style: `flex-grow: ${counts[state]}` }),
  );
  return h("span.bar", { "aria-hidden": "true" }, parts);
}

/**
 * An operator in a word. One failing CR counts, though the operator's own health allows for a few retries.
 * @param {Operator} operator
 * @param {Overview} overview
 */
export function standing({ obstacles, counts, health, backlog }, { isKonductor }) {
  if (obstacles.length > 0) return "blocked";
  if (!isKonductor) return "standby";
  if (health?.duplicate) return "duplicated";
  if (counts.failing) return "failing";
  if (backlog?.undeliveredCrCount) return "undelivered";
  return health?.state === "started" ? "idle" : (health?.state ?? "running");
}

/**
 * @param {string} title
 * @param {Content[]} content
 */
export function panel(title, ...content) {
  return h("section.panel", { "data-key": title, "aria-label": title }, h("h2", {}, title), ...content);
}

/** @param {string} text */
export const empty = (text) => h("p.empty", {}, text);

/**
 * @param {Element[]} rows
 * @param {string} otherwise
 */
export const list = (rows, otherwise) => (rows.length > 0 ? h("ul.rows", {}, rows) : empty(otherwise));

/**
 * A headline with a note at its end, and lines below.
 * @param {string | number} key
 * @param {Content} head
 * @param {Content} aside
 * @param {Content[]} lines
 */
export function row(key, head, aside, ...lines) {
  // The spaces are for screen readers, and for text that is copied.
  const words = [head].flat(2).flatMap((part) => (part ? [part, " "] : []));
  const top = h("div.head", {}, h("div.what", {}, words), h("div.aside", {}, aside));
  return h("li", { "data-key": key }, top, ...lines);
}

/** @param {string | null | undefined} text */
export const message = (text) => (text ? h("p.message", {}, text) : null);

/**
 * The runtime puts what is to be typed between backticks.
 * @param {string} text
 */
export const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));

/**
 * An object's kind and name, as a link if it is a CR of ours.
 * @param {Reference} object
 * @param {Overview} overview
 * @param {string | null} [label]
 */
export function mention(object, { operators }, label) {
  const href = toObject(operators, object, label);
  return h(href ? "a" : "span.object", { href }, `${object.kind ?? ""} ${keyOf(object)}`);
}

/**
 * @param {Summary} cr
 * @param {string} [kind]
 */
export function crRow(cr, kind) {
  const name = [kind && `${kind} `, cr.namespace && h("span.quiet", {}, `${cr.namespace}/`), cr.name];
  const link = h("a", { href: toCr(cr.operator, keyOf(cr)) }, name);
  const stored = cr.state === "pending" && cr.ready && h("span.quiet", {}, `Ready: ${cr.ready.status}`);
  return row(
    `${cr.operator} ${cr.uid}`,
    [badge(cr.state), link, cr.deleting && badge("deleting"), stored],
    cr.failedAt ? ["failed ", ago(cr.failedAt)] : ago(cr.ready?.lastTransitionTime),
    message(cr.error ?? (cr.ready?.status === "True" ? null : cr.ready?.message)),
  );
}

/**
 * @param {[string, string][]} trail names and addresses
 * @param {string} title
 * @param {Content[]} beside
 */
export function heading(trail, title, ...beside) {
  const links = trail.map(([name, href]) => h("a", { href }, name));
  return h(
    "header.heading",
    {},
    links.length > 0 && h("nav", { "aria-label": "Breadcrumbs" }, links),
    h("div.title", {}, h("h1", { tabindex: -1 }, title), ...beside),
  );
}

/**
 * @param {string} key that of the page's number in the query
 * @param {{ total: number, limit: number, offset: number }} pagination
 */
export function pager(key, { total, limit, offset }) {
  if (total <= limit) return null;
  const page = offset / limit;
  /** At either end it stays a link, so that it keeps the focus. @type {(name: string, to: number) => Element} */
  const step = (name, to) => {
    const exists = to >= 0 && to * limit < total;
    const href = withQuery({ [key]: exists ? to : page });
    return h("a.button", { href, "aria-disabled": !exists && "true", "data-key": name }, name);
  };
  const range = `${number(offset + 1)}–${number(Math.min(total, offset + limit))} of ${number(total)}`;
  return h(
    "nav.foot.pager",
    { "aria-label": "Pages" },
    h("span.quiet", {}, range),
    step("Previous", page - 1),
    step("Next", page + 1),
  );
}

/**
 * The input for the key `search` of the query.
 * @param {string} hint
 */
export function searchBox(hint) {
  return h("input", {
    id: "search",
    type: "search",
    value: address().query.get("search"),
    placeholder: hint,
    "aria-label": hint,
    "aria-keyshortcuts": "/",
    autocomplete: "off",
  });
}

/**
 * A list of which all but the first rows are folded away.
 * @param {Element[]} rows
 * @param {string} otherwise
 */
export function foldedList(rows, otherwise) {
  const older = rows.slice(ROWS_UNFOLDED);
  return [
    list(rows.slice(0, ROWS_UNFOLDED), otherwise),
    older.length > 0 && h("details", {}, h("summary", {}, `${number(older.length)} older`), list(older, "")),
  ];
}
