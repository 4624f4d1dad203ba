// The notice of a staged rollout that is under way or halted.

/** @import { Operator } from "./types.js" */
import { h } from "./dom.js";
import { counted, number } from "./parts.js";
import { toCr, toOperator } from "./route.js";

const CRS_IN_OVERVIEW = 3;

/**
 * @param {Operator} operator
 * @param {boolean} isInOverview
 */
export function rolloutNotice({ name, rollout }, isInOverview) {
  if (!rollout) return null;
  const { revision, pending, updating, failed, updated, skipped, awaitedCrs } = rollout;
  if (pending + updating + failed === 0) return null;
  const title = failed > 0 ? "A rollout is halted" : "A rollout is under way";
  const counts = Object.entries({ updated, updating, failed, pending, skipped })
    .filter(([, count]) => count > 0)
    .map(([state, count]) => `${number(count)} ${state}`);
  const rows = awaitedCrs
    .slice(0, isInOverview ? CRS_IN_OVERVIEW : Infinity)
    .map((cr) => h("li", { "data-key": cr }, "It waits for ", h("a", { href: toCr(name, cr) }, cr)));
  const more = updating + failed - rows.length;
  return h(
    `section.notice.titled.rollout.${failed > 0 ? "failing" : "waiting"}`,
    { "data-key": `rollout ${name}`, "aria-label": title },
    h("h2", {}, title, isInOverview && [" in ", h("a", { href: toOperator(name) }, name)]),
    h("p", {}, "Revision ", h("code", {}, revision), `: ${counts.join(", ")}.`),
    h("ul", {}, rows, more > 0 && h("li.quiet", {}, `and ${counted(more, "more CR")}`)),
    failed > 0 && h("p", {}, "Fix the Katalog or go back to the old one. To go on without a CR, pause it."),
  );
}
