// Passes: what woke each, and what it did.

/** @import { Overview, Pass, Spur } from "./types.js" */
import { h } from "./dom.js";
import { ago, badge, counted, empty, mention, message, row } from "./parts.js";
import { toCr } from "./route.js";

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
  followUp: "its last pass",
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
 * @param {Spur} spur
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

/** @param {Pass} pass */
function deeds({ changes, moreChanges, statusChanges }) {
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
 * Each run of passes that differ only in their time, as the newest of them.
 * @param {Pass[]} passes
 */
function folded(passes) {
  /** @param {Pass} pass */
  const gist = (pass) => JSON.stringify({ ...pass, number: 0, time: "", milliseconds: 0 });
  /** @type {{ pass: Pass, times: number }[]} */
  const runs = [];
  for (const pass of passes) {
    const last = runs.at(-1);
    if (last && gist(last.pass) === gist(pass)) last.times += 1;
    else runs.push({ pass, times: 1 });
  }
  return runs;
}

/**
 * @param {Pass[]} passes
 * @param {Overview} overview
 * @param {boolean} ofOneCr if so, the CR goes unnamed and Events are quoted
 */
export function passList(passes, overview, ofOneCr) {
  const rows = folded(passes).map(({ pass, times }, at, all) => {
    const kind = overview.operators.find(({ name }) => name === pass.operator)?.kind;
    const causes = pass.wokenBy.map((spur) =>
      h("div", {}, cause(spur, overview), ofOneCr && spur.event?.message && h("q", {}, spur.event.message)),
    );
    const took = `${pass.milliseconds.toFixed(pass.milliseconds < 10 ? 1 : 0)} ms`;
    const subject = ofOneCr
      ? h("span.quiet", {}, `in ${took}`)
      : h("a", { href: toCr(pass.operator, pass.cr) }, `${kind} ${pass.cr}`);
    return row(
      `${pass.operator} ${pass.number}`,
      [badge(pass.state), subject, times > 1 && h("span.quiet", {}, `× ${times}`)],
      ago(pass.time, overview),
      fact("Woken by", causes),
      deeds(pass) && fact("Changes", deeds(pass)),
      ofOneCr &&
        pass.message &&
        pass.message !== all[at - 1]?.pass.message &&
        fact(pass.state === "failing" ? "Error" : "Waits for", message(pass.message)),
    );
  });
  if (!overview.isKonductor) return empty("A standby runs no passes.");
  if (rows.length > 0) return h("ul.rows.feed", {}, rows);
  return empty(ofOneCr ? "None is among the operator's latest passes." : "No pass has changed anything yet.");
}
