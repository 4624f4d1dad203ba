// One operator: its load, its CRs and its reconciles.

/** @import { Filter } from "./route.js" */
/** @import { Listing, Operator, Overview, Reconcile } from "./types.js" */
import { ask } from "./api.js";
import { oldest, undeliveredNotice } from "./backlog.js";
import { h } from "./dom.js";
import { duplicateNotice } from "./duplicate.js";
import { heldNotice } from "./held.js";
import { rolloutNotice } from "./rollout.js";
import {
  STATES,
  badge,
  counted,
  crRow,
  heading,
  list,
  number,
  pager,
  panel,
  searchBox,
  standing,
  total,
} from "./parts.js";
import { reconcileList } from "./reconciles.js";
import { toOperator } from "./route.js";

/** @param {Operator} operator */
function leaderFigures({ counts, metrics, health, busy, backlog }) {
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
  return all;
}

/**
 * @param {Operator} operator
 * @param {Overview} overview
 */
function figures(operator, { isKonductor }) {
  // A standby has reconciled nothing, so its zeros would pass for good news.
  const all = isKonductor
    ? leaderFigures(operator)
    : [["CRs", number(total(operator.counts)), "Only the leader knows which are failing."]];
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
  return h(
    "div.controls",
    {},
    searchBox("Search names and errors"),
    h(
      "nav.choices",
      { "aria-label": "States" },
      choice("", total(counts)),
      states.map((state) => choice(state, counts[state] ?? 0)),
    ),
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
  const rows = listing.items.map((cr) => crRow(cr));
  return [
    heading(
      [["Operators", "#/"]],
      name,
      badge(standing(operator, overview)),
      h("span.quiet", {}, group ? `${kind}.${group}` : kind),
    ),
    duplicateNotice(operator),
    heldNotice(operator, false),
    rolloutNotice(operator, false),
    undeliveredNotice(operator, false),
    figures(operator, overview),
    h(
      "div.columns",
      {},
      panel(
        "CRs",
        controls(operator, filter),
        list(rows, total(counts) > 0 ? "No CR matches." : `There is no ${kind} yet.`),
        pager("page", {
          total: listing.matching,
          limit: listing.pageSize,
          offset: listing.page * listing.pageSize,
        }),
      ),
      panel("Recent passes", reconcileList(reconciles.items, overview, false)),
    ),
  ];
}
