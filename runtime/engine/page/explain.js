// What `orkestra explain` prints.

/** @import { Check, Inquiry, Item, Section } from "./types.js" */
import { h } from "./dom.js";
import { message } from "./parts.js";

/** @type {[Section, string][]} */
const SECTIONS = [
  ["subscriptions", "Subscriptions"],
  ["gates", "Gates"],
  ["rules", "Validation"],
  ["children", "Children"],
  ["patches", "Patches"],
  ["status", "Status"],
  ["events", "Events"],
];

/** @type {Record<string, string>} */
const OUTCOMES = {
  ready: "A reconcile now would succeed, and the CR is ready.",
  notReady: "A reconcile now would succeed, and the CR is not ready.",
  waiting: "A reconcile now would wait.",
  failed: "A pass now would fail.",
  gated: "A reconcile now would be gated.",
  idle: "There is nothing to reconcile.",
  notEvaluated: "The reconcile is not evaluated here.",
};

/** @param {boolean | null} holds */
function mark(holds) {
  return h(`span.mark.${holds ? "ready" : "neutral"}`, {}, holds === null ? "?" : holds ? "yes" : "no");
}

/** @param {Check} check */
function checkLine({ clause, field, test, value, holds, error }) {
  const found = error ?? (field && (value === null ? "it is missing" : `it is ${value}`));
  return h(
    "li",
    {},
    mark(holds),
    h("div", {}, h("code", {}, `${clause} ${field} ${test}`), h("span.quiet", {}, found && ` ${found}`)),
  );
}

/** @param {Item} item */
function itemLine({ subject, location, holds, verdict, on, conditions, history }) {
  const outcome = on && [
    h("code", {}, `on [${on.wanted.join(", ")}]`),
    h("span.quiet", {}, ` the outcome is ${on.actual.join(", ")}`),
  ];
  const checks = [
    ...(on ? [h("li", {}, mark(on.holds), h("div", {}, outcome))] : []),
    ...conditions.map(checkLine),
  ];
  const place = location && h("span.aside", { title: location }, location.split("/").at(-1));
  return h(
    "li",
    {},
    mark(holds),
    h(
      "div",
      {},
      h("div.head", {}, h("div", {}, h("strong", {}, subject), " ", verdict), place),
      checks.length > 0 && h("ul.checks", {}, checks),
      history && h("p.quiet", {}, history),
    ),
  );
}

/** @param {Inquiry} inquiry */
export function explanationParts({ explanation, assumesFailure }) {
  const { outcome, changes } = explanation;
  const summary = assumesFailure
    ? "The Katalog lets the reconcile through, but the last one failed. Children are shown as if the server accepted them; status and Events as if the failure recurs."
    : OUTCOMES[outcome.state];
  const sections = SECTIONS.filter(([key]) => explanation[key].length > 0).map(([key, title]) =>
    h(
      "details",
      { open: true, "data-key": key },
      h("summary", {}, title),
      h("ul.checks", {}, explanation[key].map(itemLine)),
    ),
  );
  return [
    h(
      "div.outcome",
      {},
      h("p", {}, summary),
      !assumesFailure && message(outcome.reason),
      outcome.notices.map((notice) => message(`Warning: ${notice}`)),
      changes.length > 0 && h("p.quiet", {}, `It would have ${changes.join(", ")}.`),
    ),
    ...sections,
    h(
      "p.foot.quiet",
      {},
      "Nothing is written or called, and values outside status, Events and the CR's identity are withheld. The command orkestra explain shows them.",
    ),
  ];
}
