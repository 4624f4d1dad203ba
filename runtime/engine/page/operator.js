// One operator: its load, its CRs and its reconciles.

/** @import { Filter } from "./route.js" */
/** @import { Listing, Operator, Overview, Reconcile } from "./types.js" */
import { ask } from "./api.js";
import { oldest, undeliveredNotice } from "./backlog.js";
import { h } from "./dom.js";
import { duplicateNotice } from "./duplicate.js";
import { heldNotice } from "./held.js";
import { rolloutNotice } from "./rollout.js";
import { STATES, badge, counted, crRow, heading, list, number, panel, standing, total } from "./parts.js";
import { reconcileList } from "./reconciles.js";
import { toOperator } from "./route.js";

/** @param {Operator} operator */
function figures({ counts, metrics, health, busy, backlog }) {
  const all = [
    ["CRs", number(total(counts)), `${number(counts.failing ?? 0)} failing`],
    ["Queue", number(metrics.queueDepth), `${busy} of ${counted(metrics.workers, "worker")} busy`],
    [
      "Error rate",
      // The rate is in whole percent, which a few failing CRs among thousands do not reach.
      counts.failing && !metrics.errorRatePercent ? "<1%" : `${metrics.errorRatePercent}%`,
      health ? `of ${counted(health.totalReconciles, "reconcile")}` : "since the start",
    ],
    [
      "Reconcile time",
      `${number(metrics.reconcileDurationP95Ms).replace(/^0$/, "< 1")} ms`,
      "95th percentile of the last 100",
    ],
  ];
  if (backlog) {
    const note = [oldest(backlog), `${number(backlog.setAsideCount)} set aside`];
    all.push(["Pending Events", number(backlog.pending), note.filter(Boolean).join("; ")]);
  }
  const tiles = all.map(([name, value, note]) =>
    h("div.panel", {}, h("dt", {}, name), h("dd.value", {}, value), h("dd.quiet", {}, note)),
  );
  return h("dl.figures", {}, tiles);
}

/**
 * @param {Operator} operator
 * @param {Filter} filter
 */
function controls({ name, counts }, filter) {
  /** @type {(state: string, count: number) => Element} */
  const choice = (state, count) => {
    const href = toOperator(name, { search: filter.search, state });
    const attributes = { href, "data-key": state, "aria-current": filter.state === state && "true" };
    return h("a", attributes, `${state || "all"} `, h("b", {}, number(count)));
  };
  const states = STATES.filter((state) => counts[state] || state === filter.state);
  const hint = "Search names and errors";
  return h(
    "div.controls",
    {},
    h("input", {
      id: "search",
      type: "search",
      value: filter.search,
      placeholder: hint,
      "aria-label": hint,
      "aria-keyshortcuts": "/",
      autocomplete: "off",
    }),
    h(
      "nav.choices",
      { "aria-label": "States" },
      choice("", total(counts)),
      states.map((state) => choice(state, counts[state] ?? 0)),
    ),
  );
}

/**
 * @param {string} operator
 * @param {Filter} filter
 * @param {Listing} listing
 */
function pager(operator, filter, { matching, page, pageSize, items }) {
  const first = page * pageSize;
  /** At either end it stays a link, so that it keeps the focus. @type {(text: string, to: number) => Element} */
  const step = (text, to) => {
    const exists = to >= 0 && to * pageSize < matching;
    return h(
      "a.button",
      {
        href: toOperator(operator, { ...filter, page: exists ? to : page }),
        "aria-disabled": !exists && "true",
      },
      text,
    );
  };
  const range = h(
    "span.quiet",
    {},
    `${number(first + 1)}–${number(first + items.length)} of ${number(matching)}`,
  );
  return h(
    "nav.foot.pager",
    { "aria-label": "Pages" },
    range,
    step("Previous", page - 1),
    step("Next", page + 1),
  );
}

/**
 * @param {Overview} overview
 * @param {Operator} operator
 * @param {Filter} filter
 */
export async function operatorView(overview, operator, filter) {
  const { name, kind, group, counts } = operator;
  /** @type {[Listing, { items: Reconcile[] }]} */
  const [listing, reconciles] = await Promise.all([
    ask("crs", { operator: name, ...filter }),
    ask("passes", { operator: name }),
  ]);
  const rows = listing.items.map((cr) => crRow(cr, overview));
  return [
    heading(
      [["Operators", "#/"]],
      name,
      badge(standing(operator, overview)),
      h("span.quiet", {}, group ? `${kind}.${group}` : kind),
    ),
    duplicateNotice(operator, overview),
    heldNotice(operator, false),
    rolloutNotice(operator, false),
    undeliveredNotice(operator, false),
    figures(operator),
    h(
      "div.columns",
      {},
      panel(
        "CRs",
        controls(operator, filter),
        list(rows, total(counts) > 0 ? "No CR matches." : `There is no ${kind} yet.`),
        listing.matching > listing.pageSize && pager(name, filter, listing),
      ),
      panel("Recent passes", reconcileList(reconciles.items, overview, false)),
    ),
  ];
}
