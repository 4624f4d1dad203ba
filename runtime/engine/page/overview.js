// The first view: the graph, what fails, and what has just happened.

/** @import { Listing, Overview, Reconcile } from "./types.js" */
import { ask } from "./api.js";
import { undeliveredNotice } from "./backlog.js";
import { h } from "./dom.js";
import { duplicateNotice } from "./duplicate.js";
import { graph } from "./graph.js";
import { heldNotice } from "./held.js";
import { rolloutNotice } from "./rollout.js";
import { counted, crRow, heading, list, number, panel, total } from "./parts.js";
import { reconcileList } from "./reconciles.js";
import { toOperator } from "./route.js";

const MOST_FAILING = 8;

/**
 * @param {Overview} overview
 * @param {number} room
 */
export async function overviewView(overview, room) {
  /** @type {[Listing, { items: Reconcile[] }]} */
  const [failing, reconciles] = await Promise.all([
    ask("crs", { state: "failing", limit: MOST_FAILING }),
    ask("passes"),
  ]);
  const { operators, isKonductor } = overview;
  const crs = operators.reduce((sum, { counts }) => sum + total(counts), 0);
  const verdict = failing.matching > 0 && h("b.alarm", {}, `${number(failing.matching)} failing`);
  const rows = failing.items.map((cr) => crRow(cr, operators.find(({ name }) => name === cr.operator)?.kind));
  const more = operators
    .filter(({ counts }) => counts.failing)
    .map(({ name, counts }) =>
      h(
        "a",
        { href: toOperator(name, { state: "failing" }) },
        `All ${number(counts.failing ?? 0)} of ${name}`,
      ),
    );
  return [
    heading(
      [],
      "Operators",
      h("span.quiet", {}, `${counted(operators.length, "operator")}, ${counted(crs, "CR")}`),
      verdict,
    ),
    ...operators.map((operator) => duplicateNotice(operator)),
    ...operators.map((operator) => heldNotice(operator, true)),
    ...operators.map((operator) => rolloutNotice(operator, true)),
    ...operators.map((operator) => undeliveredNotice(operator, true)),
    operators.length > 0
      ? graph(overview, room)
      : h("p.notice.neutral", {}, "The endpoints of every entry are turned off."),
    h(
      "div.columns",
      {},
      panel(
        "Failing",
        list(rows, isKonductor ? "No CR is failing." : "Only the leader knows."),
        failing.matching > rows.length && h("p.foot", {}, more),
      ),
      panel("Recent passes", reconcileList(reconciles.items, overview, false)),
    ),
  ];
}
