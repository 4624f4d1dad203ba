// The first view: the health of all CronJobs.

/** @import { CronJobItem, Paged, Summary } from "./types.js" */
import { ask } from "./api.js";
import { badge, choices, duration, marks, mention, pager, percent, table, toneOf, when } from "./parts.js";
import { chosen, currentRoute, paging, pathOf } from "./route.js";
import { h, heading, message, number } from "./runtime.js";

const PER_PAGE = 50;
const HEALTHS = /** @type {const} */ (["critical", "warning", "healthy"]);
const STATES = /** @type {const} */ ([...HEALTHS, "suspended", "running"]);

/** @param {string | null} span as in `1h30m5s` */
function secondsOf(span) {
  const parts = span?.match(/^(?:(\d+)h)?(?:(\d+)m)?(?:([\d.]+)s)?$/)?.slice(1);
  return parts?.reduce((sum, part) => sum * 60 + Number(part ?? 0), 0) ?? null;
}

export async function cronJobsView() {
  const [search, status] = [currentRoute().query.get("search") ?? "", chosen("status", [...STATES])];
  /** @type {Paged<CronJobItem> & { summary: Summary }} */
  const { items, summary, pagination } = await ask("cronjobs", {
    search,
    status,
    ...paging("page", PER_PAGE),
  });
  const shares = HEALTHS.filter((health) => summary[health]).map((health) =>
    h(`span.${toneOf(health)}`, { style: `flex-grow: ${summary[health]}` }),
  );
  /** @type {[string, string][]} */
  const states = STATES.map((state) => [state, `${state} ${number(summary[state])}`]);
  const isFiltered = search || status || pagination.offset > 0;
  return [
    heading(
      [],
      "CronJobs",
      h("span.quiet", {}, `${number(summary.totalCronJobs)} ${search ? "found" : "monitored"}`),
      summary.critical > 0 && h("b.alarm", {}, `${number(summary.critical)} critical`),
    ),
    h("div.shares", { "aria-hidden": "true" }, shares),
    h(
      "section.panel",
      { "aria-label": "CronJobs" },
      h(
        "div.controls",
        {},
        h("input", {
          id: "search",
          type: "search",
          value: search,
          placeholder: "Search (press /)",
          "aria-label": "Search by namespace or name",
        }),
        choices("status", [["", "all"], ...states]),
      ),
      table(
        items,
        pathOf,
        [
          ["Health", "tight", ({ status }) => badge(status)],
          [
            "CronJob",
            "name",
            (one) => [
              mention(one),
              marks(one).flatMap((mark) => [" ", mark]),
              message(one.alertTypes.join(", ")),
            ],
          ],
          ["Schedule", "wide", ({ schedule, timezone }) => h("code", { title: timezone }, schedule)],
          ["Success", "amount", ({ successRate }) => percent(successRate)],
          ["Last success", "amount.wide", ({ lastSuccess }) => when(lastSuccess)],
          ["Last run took", "amount.wide", ({ lastRunDuration }) => duration(secondsOf(lastRunDuration))],
          ["Next run", "amount.wide", ({ nextRun }) => when(nextRun)],
        ],
        isFiltered
          ? "No CronJob matches."
          : "No CronJob is monitored yet. Create a CronJobMonitor that selects some.",
      ),
      pager("page", pagination),
    ),
  ];
}
