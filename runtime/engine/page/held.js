// The notice of deletions that wait for approval.

/** @import { HeldDeletions, Operator } from "./types.js" */
import { h } from "./dom.js";
import { counted, number, withCode } from "./parts.js";
import { toCr, toOperator } from "./route.js";

const CRS_IN_OVERVIEW = 3;

/** @param {number} count */
const andMore = (count) => (count > 0 ? ` and ${number(count)} more` : "");

/**
 * @param {string} operator
 * @param {HeldDeletions} held
 * @param {number} most
 */
function uncounted(operator, { uncountedCrCount, uncountedCrs }, most) {
  const named = uncountedCrs.slice(0, most);
  return h(
    "p",
    {},
    `The count is not finished, since no pass has decided on ${counted(uncountedCrCount, "CR")}: `,
    named.map((key, at) => [at > 0 && ", ", h("a", { href: toCr(operator, key) }, key)]),
    `${andMore(uncountedCrCount - named.length)}.`,
  );
}

/**
 * @param {Operator} operator
 * @param {boolean} isInOverview
 */
export function heldNotice({ name, heldDeletions: held }, isInOverview) {
  if (!held) return null;
  const most = isInOverview ? CRS_IN_OVERVIEW : Infinity;
  const rows = held.crs
    .slice(0, most)
    .map(({ cr, objectCount, objects }) =>
      h(
        "li",
        { "data-key": cr },
        h("a", { href: toCr(name, cr) }, cr),
        `: ${objects.join(", ")}${andMore(objectCount - objects.length)}`,
      ),
    );
  const more = held.crCount - rows.length;
  const title = held.counted ? "Deletions wait for approval" : "Deletions wait for the count";
  return h(
    `section.notice.titled.held.${held.counted ? "failing" : "waiting"}`,
    { "data-key": `held ${name}`, "aria-label": title },
    h("h2", {}, title, isInOverview && [" in ", h("a", { href: toOperator(name) }, name)]),
    h(
      "p",
      {},
      `The changed Katalog would delete or replace ${counted(held.objectCount, "object")} of ${counted(held.crCount, "CR")}. `,
      "If that is a mistake, undo the change.",
    ),
    h("ul", {}, rows, more > 0 && h("li.quiet", {}, `and ${counted(more, "more CR")}`)),
    !held.counted && held.uncountedCrCount > 0 && uncounted(name, held, most),
    h("p", {}, "To approve, ", withCode(held.howToApprove)),
  );
}
