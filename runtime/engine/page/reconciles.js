// Reconciles: what woke each, and what it did.

/** @import { Overview, Reconcile, ReconcileReason } from "./types.js" */
import { h } from "./dom.js";
import { badge, counted, empty, mention, message, row } from "./parts.js";
import { toCr } from "./route.js";
import { ago } from "./time.js";

/** @type {Record<string, string>} */
const CAUSES = {
  start: "start-up",
  created: "its creation",
  edited: "an edit of its spec",
  touched: "a change of its metadata or status",
  deleting: "its deletion",
  resync: "resync",
  retry: "a retry",
  timer: "a timer",
  rollout: "a rollout",
  followUp: "its last reconcile",
  sources: "a watch or a schema that changed",
  handover: "a move from another shard",
  asked: "a request of the program",
  rival: "a rival for a unique value, ",
  child: "its child ",
  read: "a read of ",
  watched: "the watched ",
  event: "the Event ",
  expired: "the expiry of the Event ",
};

/**
 * @param {ReconcileReason} reason
 * @param {Overview} overview
 */
function cause({ cause, object, change, event }, overview) {
  return h(
    "span.cause",
    {},
    CAUSES[cause] ?? cause,
    event && [
      h(`span.reason.${event.type === "Warning" ? "waiting" : "accent"}`, {}, event.reason),
      " from ",
    ],
    object && mention(object, overview, event?.operator),
    change && ` (${change})`,
  );
}

/** @param {Reconcile} reconcile */
function describeChanges({ changes, moreChanges, statusChanges }) {
  const all = changes.map(({ verb, object }) => `${verb} ${object}`);
  if (moreChanges > 0) all.push(counted(moreChanges, "more change"));
  if (statusChanges.length > 0) all.push(`changed ${statusChanges.map((key) => `status.${key}`).join(", ")}`);
  return all.join("; ");
}

/**
 * @param {string} name
 * @param {import("./dom.js").Content} content
 */
const fact = (name, content) => h("div.fact", {}, h("span.quiet", {}, name), h("div", {}, content));

/**
 * Each run of reconciles that differ only in their time, as the newest of them.
 * @param {Reconcile[]} reconciles
 */
function folded(reconciles) {
  /** @param {Reconcile} reconcile */
  const withoutTime = (reconcile) => JSON.stringify({ ...reconcile, number: 0, time: "", milliseconds: 0 });
  /** @type {{ reconcile: Reconcile, times: number }[]} */
  const runs = [];
  for (const reconcile of reconciles) {
    const last = runs.at(-1);
    if (last && withoutTime(last.reconcile) === withoutTime(reconcile)) last.times += 1;
    else runs.push({ reconcile, times: 1 });
  }
  return runs;
}

/**
 * @param {Reconcile[]} reconciles
 * @param {Overview} overview
 * @param {boolean} ofOneCr if so, the CR goes unnamed and Events are quoted
 */
export function reconcileList(reconciles, overview, ofOneCr) {
  const rows = folded(reconciles).map(({ reconcile, times }, at, all) => {
    const kind = overview.operators.find(({ name }) => name === reconcile.operator)?.kind;
    const causes = reconcile.wokenBy.map((reason) =>
      h(
        "div",
        {},
        cause(reason, overview),
        ofOneCr && reason.event?.message && h("q", {}, reason.event.message),
      ),
    );
    const took = `${reconcile.milliseconds.toFixed(reconcile.milliseconds < 10 ? 1 : 0)} ms`;
    const subject = ofOneCr
      ? h("span.quiet", {}, `in ${took}`)
      : h("a", { href: toCr(reconcile.operator, reconcile.cr) }, `${kind} ${reconcile.cr}`);
    return row(
      `${reconcile.operator} ${reconcile.number}`,
      [badge(reconcile.state), subject, times > 1 && h("span.quiet", {}, `× ${times}`)],
      ago(reconcile.time),
      fact("Woken by", causes),
      describeChanges(reconcile) && fact("Changes", describeChanges(reconcile)),
      ofOneCr &&
        reconcile.message &&
        reconcile.message !== all[at - 1]?.reconcile.message &&
        fact(reconcile.state === "failing" ? "Error" : "Waits for", message(reconcile.message)),
    );
  });
  if (!overview.isKonductor) return empty("A standby runs no reconciles.");
  if (rows.length > 0) return h("ul.rows.feed", {}, rows);
  return empty(
    ofOneCr ? "None is among the operator's latest reconciles." : "No reconcile has changed anything yet.",
  );
}
