// The notice that another process runs an operator too.

/** @import { Operator } from "./types.js" */
import { h } from "./dom.js";
import { withCode } from "./parts.js";
import { toCr } from "./route.js";
import { ago } from "./time.js";

/** @param {Operator} operator */
export function duplicateNotice({ name, health }) {
  if (!health?.duplicate) return null;
  const { cr, lastSeen, instance, remedy } = health.duplicate;
  const title = `Another process runs ${name} too`;
  return h(
    "section.notice.titled.duplicate.failing",
    { "data-key": `duplicate ${name}`, "aria-label": title },
    h("h2", {}, title),
    h(
      "p",
      {},
      "It wrote the status of ",
      h("a", { href: toCr(name, cr) }, cr),
      " ",
      ago(lastSeen),
      ".",
      instance && ` It is probably ${instance}.`,
    ),
    h("p", {}, withCode(remedy)),
  );
}
