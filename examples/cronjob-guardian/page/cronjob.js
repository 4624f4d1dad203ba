// One CronJob: its alerts, statistics and runs. The runs are still shown when the CronJob is gone.

/** @import { CronJobDetail, Execution, Metrics, Paged, Ref } from "./types.js" */
import { activeRow } from "./alerts.js";
import { ask, askPage } from "./api.js";
import { chart } from "./chart.js";
import { monitorLink } from "./monitors.js";
import {
  action,
  badge,
  choices,
  downloads,
  fields,
  figure,
  health,
  marks,
  narrow,
  percent,
  table,
  took,
  when,
} from "./parts.js";
import { chosen, pathOf } from "./route.js";
import { absent, counted, dated, h, heading, list, number, pager, panel, row } from "./runtime.js";
import { causeOf } from "./words.js";

const PER_PAGE = 20;
const BARS = 60;

/** @param {Ref} id */
export async function cronJobView(id) {
  const [path, title] = [pathOf(id), `${id.namespace}/${id.name}`];
  const [status, days] = [chosen("status", ["success", "failed"]), chosen("days", ["1", "30", "90"])];
  /** @type {Promise<[CronJobDetail | null, Metrics, Paged<Execution>, Paged<Execution>]>} */
  const asked = Promise.all([
    ask(path).catch(absent),
    ask(`${path}/metrics`, { days }),
    ask(`${path}/executions`, { limit: BARS }),
    askPage(`${path}/executions`, { status }, "page", PER_PAGE),
  ]);
  const answers = await asked.catch(absent);
  const [cronjob] = answers ?? [];
  const top = heading([["CronJobs", "#/"]], title, cronjob && [health(cronjob), ...marks(cronjob)]);
  if (!answers)
    return [top, h("p.notice.neutral", {}, "No monitor selects such a CronJob, and it has no history.")];
  const [, metrics, latest, runs] = answers;
  return [
    h("div.spread", {}, top, cronjob && buttons(cronjob, path, title)),
    cronjob?.invalidMonitors.map((monitor) =>
      h(
        "p.notice.waiting",
        {},
        "The monitor ",
        monitorLink(monitor),
        " has a mistake, so alerts may not be raised or sent.",
      ),
    ),
    cronjob
      ? now(cronjob, path)
      : h("p.notice.neutral", {}, "It is deleted or no longer monitored. This is its history."),
    h(
      "div.spread",
      { "data-key": "window" },
      h("h2", {}, "Metrics"),
      choices("days", [
        ["1", "24 hours"],
        ["", "7 days"],
        ["30", "30 days"],
        ["90", "90 days"],
      ]),
    ),
    figures(metrics),
    panel("Duration of the latest runs", chart(latest.items, metrics, path)),
    panel(
      "Runs",
      h(
        "div.controls.spread",
        {},
        choices("status", [
          ["", "all"],
          ["success", "success"],
          ["failed", "failed"],
        ]),
        downloads(`${path}/export`, { status }),
      ),
      runTable(runs.items, path, status ? "No run matches." : "No run is recorded yet."),
      pager("page", runs.pagination),
    ),
  ];
}

/**
 * @param {CronJobDetail} cronjob
 * @param {string} path
 * @param {string} title
 */
function buttons({ suspended }, path, title) {
  return h(
    "div.buttons",
    {},
    action(
      "Run now",
      `${path}/trigger`,
      `Start a Job of ${title} now? It starts even if another is running.`,
    ),
    suspended
      ? action("Resume", `${path}/resume`, `Resume ${title}? A run that it has missed may start at once.`)
      : action("Suspend", `${path}/suspend`, `Suspend ${title}? It starts no Job until it is resumed.`),
  );
}

/**
 * @param {CronJobDetail} cronjob
 * @param {string} path
 */
function now({ activeAlerts, activeJobs, schedule, timezone, nextRun, lastSuccess, monitorRef }, path) {
  const jobs = activeJobs.map(({ name, podPhase, startTime }) =>
    row(
      name,
      [
        badge("running"),
        h("a", { href: `#/${path}/${name}` }, name),
        podPhase && h("span.quiet", {}, `Pod: ${podPhase}`),
      ],
      when(startTime),
    ),
  );
  const details = fields({
    Runs: [h("code", {}, schedule), timezone && ` in ${timezone}`],
    "Next run": when(nextRun),
    "Last success": when(lastSuccess),
    Monitor: monitorRef && monitorLink(monitorRef),
  });
  return h(
    "div.columns",
    {},
    panel(
      "Active alerts",
      list(
        activeAlerts.map((alert) => activeRow(alert, false)),
        "None.",
      ),
    ),
    panel("Schedule", details, jobs.length > 0 && list(jobs, "")),
  );
}

/** @param {Metrics} metrics */
function figures(metrics) {
  const runs = `${number(metrics.failedRuns)} failed of ${counted(metrics.totalRuns, "run")}`;
  return h(
    "div.figures",
    {},
    figure("Success rate", percent(metrics.successRate), runs),
    figure("P50", took(metrics.p50DurationSeconds), "of successful runs"),
    figure("P95", took(metrics.p95DurationSeconds), `P99 ${took(metrics.p99DurationSeconds)}`),
    figure("Longest", took(metrics.maxDurationSeconds), "of successful runs"),
  );
}

/**
 * @param {Execution[]} runs
 * @param {string} path
 * @param {string} otherwise
 */
function runTable(runs, path, otherwise) {
  return table(
    runs,
    (run) => run.id,
    [
      ["Result", "tight", (run) => badge(run.status)],
      [
        "Job",
        "name",
        (run) => [
          h("a", { href: `#/${path}/${run.jobName}` }, run.jobName),
          " ",
          run.isRetry && badge("retry"),
          narrow(dated(run.startTime), ` · took ${took(run.durationSeconds)}`),
          run.status === "failed" && narrow(causeOf(run)),
        ],
      ],
      ["Cause", "wide", causeOf],
      ["Started", "amount.wide", (run) => dated(run.startTime)],
      ["Took", "amount.wide", (run) => took(run.durationSeconds)],
    ],
    otherwise,
  );
}
