// The Events that CRs have not handled: those that are pending, set aside or missed.

/** @import { Cr, Operator, SetAside } from "./types.js" */
import { h } from "./dom.js";
import { counted, foldedList, message, number, panel, row } from "./parts.js";
import { toCr, toOperator } from "./route.js";
import { ago, duration } from "./time.js";

const CRS_IN_OVERVIEW = 3;

/** @param {{ pending: number, oldestPendingSeconds: number }} backlog */
export const oldest = ({ pending, oldestPendingSeconds }) =>
  pending > 0 ? `the oldest for ${duration(oldestPendingSeconds)}` : "";

/**
 * @param {Operator} operator
 * @param {boolean} isInOverview
 */
export function undeliveredNotice({ name, backlog }, isInOverview) {
  if (!backlog?.undeliveredCrCount) return null;
  const rows = backlog.undeliveredCrs
    .slice(0, isInOverview ? CRS_IN_OVERVIEW : Infinity)
    .map(({ cr, setAsideCount, hasGap }) => {
      const facts = [setAsideCount > 0 && `${number(setAsideCount)} set aside`, hasGap && "a gap"];
      const link = h("a", { href: toCr(name, cr) }, cr);
      return h("li", { "data-key": cr }, link, `: ${facts.filter(Boolean).join(", and ")}`);
    });
  const [title, more] = ["Events were not delivered", backlog.undeliveredCrCount - rows.length];
  return h(
    "section.notice.titled.undelivered.failing",
    { "data-key": `undelivered ${name}`, "aria-label": title },
    h("h2", {}, title, isInOverview && [" to ", h("a", { href: toOperator(name) }, name)]),
    h(
      "p",
      {},
      backlog.setAsideCount > 0 && `${counted(backlog.setAsideCount, "Event is", "Events are")} set aside. `,
      backlog.gapCrCount > 0 && `${counted(backlog.gapCrCount, "CR")} may have missed Events.`,
    ),
    h("ul", {}, rows, more > 0 && h("li.quiet", {}, `and ${counted(more, "more CR")}`)),
  );
}

/** @param {SetAside} event */
function eventRow({ subscription, id, summary, time, error }) {
  return row(
    `${subscription} ${id}`,
    [h("strong", {}, summary), h("span.quiet", {}, `as ${subscription}`)],
    ago(time),
    h("p", {}, h("code", {}, id)),
    message(error),
  );
}

/**
 * @param {string} purpose
 * @param {string} text
 */
const command = (purpose, text) => h("p.foot", { "data-key": purpose }, purpose, " ", h("code", {}, text));

/** @param {Cr} cr */
export function backlogPanel({ backlog }) {
  if (!backlog) return null;
  const { pending, setAside, hasGap } = backlog;
  const counts = [`${number(pending)} pending`, oldest(backlog)].filter(Boolean).join(", ");
  return panel(
    "Delivery",
    h("p.foot", {}, `${counts}. ${number(setAside.length)} set aside.`),
    hasGap && h("p.foot", { "data-key": "gap" }, h("b.alarm", {}, "Events may have been missed.")),
    setAside.length > 0 && command("To replay them all, or those whose ids you give:", backlog.replayCommand),
    (hasGap || setAside.length > 0) && command("To give up on them:", backlog.dismissCommand),
    setAside.length > 0 && foldedList(setAside.toReversed().map(eventRow), ""),
  );
}
