// The first view: the health of all CronJobs.

/** @import { CronJobItem, Paged, Counts } from "./types.js" */
import { askPage } from "./api.js";
import { monitorsNotice } from "./monitors.js";
import { choices, health, marks, mention, narrow, percent, table, toneOf, took, when } from "./parts.js";
import { chosen, pathOf, searched } from "./route.js";
import { h, hasToken, heading, message, number, pager, searchBox } from "./runtime.js";
import { alertName } from "./words.js";

const PER_PAGE = 50;
const HEALTHS = /** @type {const} */ (["critical", "warning", "healthy"]);
const STATES = /** @type {const} */ ([...HEALTHS, "suspended", "running"]);

/** @param {string | null} span as in `1h30m5s` */
function secondsOf(span) {
  const parts = span?.match(/^(?:(\d+)h)?(?:(\d+)m)?(?:([\d.]+)s)?$/)?.slice(1);
  return parts?.reduce((sum, part) => sum * 60 + Number(part ?? 0), 0) ?? null;
}

export async function cronJobsView() {
  const [search, status] = [searched(), chosen("status", [...STATES])];
  /** @type {[Paged<CronJobItem> & { summary: Counts }, Element | null]} */
  const [{ items, summary, pagination }, notice] = await Promise.all([
    askPage("cronjobs", { search, status }, "page", PER_PAGE),
    monitorsNotice(),
  ]);
  const shares = HEALTHS.filter((health) => summary[health]).map((health) =>
    h(`span.${toneOf(health)}`, { style: `flex-grow: ${summary[health]}` }),
  );
  /** @type {[string, string][]} */
  const states = STATES.map((state) => [state, `${state} ${number(summary[state])}`]);
  const none = hasToken()
    ? "No CronJob is monitored in the namespaces in which you may list CronJobs."
    : "No CronJob is monitored yet. Create a CronJobMonitor that selects some.";
  return [
    heading(
      [],
      "CronJobs",
      h("span.quiet", {}, `${number(summary.totalCronJobs)} ${search ? "found" : "monitored"}`),
      summary.critical > 0 && h("b.alarm", {}, `${number(summary.critical)} critical`),
    ),
    notice,
    h("div.shares", { "aria-hidden": "true" }, shares),
    h(
      "section.panel",
      { "aria-label": "CronJobs" },
      h(
        "div.controls",
        {},
        searchBox("Search by namespace or name"),
        choices("status", [["", "all"], ...states]),
      ),
      table(
        items,
        pathOf,
        [
          ["Health", "tight", health],
          [
            "CronJob",
            "name",
            (one) => [
              mention(one),
              marks(one).flatMap((mark) => [" ", mark]),
              message(one.alertTypes.map(alertName).join(" · ")),
              Boolean(secondsOf(one.lastRunDuration)) &&
                narrow(`The last run took ${took(secondsOf(one.lastRunDuration))}`),
            ],
          ],
          ["Schedule", "wide", ({ schedule, timezone }) => h("code", { title: timezone }, schedule)],
          ["Success", "amount", ({ successRate }) => percent(successRate)],
          ["Last success", "amount.wide", ({ lastSuccess }) => when(lastSuccess)],
          ["Last run took", "amount.wide", ({ lastRunDuration }) => took(secondsOf(lastRunDuration))],
          ["Next run", "amount.wide", ({ nextRun }) => when(nextRun)],
        ],
        search || status ? "No CronJob matches." : none,
      ),
      pager("page", pagination),
    ),
  ];
}
