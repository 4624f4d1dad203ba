// The monitors, and what is wrong with them.

/** @import { Monitor, Paged, Ref } from "./types.js" */
import { ask, askPage } from "./api.js";
import { badge } from "./parts.js";
import { address, counted, h, heading, list, number, pager, panel, row, search } from "./runtime.js";

const PER_PAGE = 20;

export async function monitorsView() {
  const namespace = address().query.get("namespace") ?? "";
  /** @type {Paged<Monitor>} */
  const { items, pagination } = await askPage("monitors", { namespace }, "page", PER_PAGE);
  return [
    heading(
      namespace ? [["All monitors", "#/monitors"]] : [],
      namespace ? `Monitors in ${namespace}` : "Monitors",
      h("span.quiet", {}, counted(pagination.total, "CronJobMonitor")),
    ),
    panel(
      "Monitors",
      list(items.map(monitorRow), "There is no CronJobMonitor that you may list."),
      pager("page", pagination),
    ),
  ];
}

/** @param {Monitor} monitor */
function monitorRow({ namespace, name, problem, cronJobCount, summary, lastReconcile }) {
  const state = problem
    ? "not ready"
    : !lastReconcile
      ? "pending"
      : cronJobCount > 0
        ? "ready"
        : "selects nothing";
  const ailing = /** @type {const} */ (["critical", "warning"]).filter((health) => summary[health] > 0);
  const counts = [counted(cronJobCount, "CronJob"), ...ailing.map((one) => `${number(summary[one])} ${one}`)];
  return row(
    `${namespace}/${name}`,
    [badge(state), h("b", {}, h("span.quiet", {}, `${namespace}/`), name)],
    null,
    h("p.message", {}, counts.join(" · ")),
    problem && h("p.alarm", {}, problem),
  );
}

/** @param {Ref} monitor */
export const monitorLink = ({ namespace, name }) =>
  h("a", { href: `#/monitors${search({ namespace })}` }, `${namespace}/${name}`);

/** A notice for the first view, since a monitor with a mistake may select no CronJob to show it on. */
export async function monitorsNotice() {
  /** @type {Paged<Monitor>} */
  const { items, pagination } = await ask("monitors", { ready: "false", limit: 1 });
  const [first] = items;
  if (!first) return null;
  const subject = counted(pagination.total, "monitor has", "monitors have");
  return h(
    "p.notice.waiting",
    { id: "monitors-notice" },
    h("a", { href: "#/monitors" }, `${subject} a problem`),
    `, so alerts may not be raised or sent. ${first.namespace}/${first.name}: ${first.problem}`,
  );
}
