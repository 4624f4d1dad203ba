// One Job, finished or not, with its log.

/** @import { ExecutionDetail, Logs, Ref } from "./types.js" */
import { absent, ask, explain } from "./api.js";
import { badge, duration, exactly, fields, fix } from "./parts.js";
import { pathOf } from "./route.js";
import { empty, h, heading, list, panel } from "./runtime.js";

/**
 * @param {Ref} cronjob
 * @param {string} job
 */
export async function runView(cronjob, job) {
  const route = `${pathOf(cronjob)}/executions/${encodeURIComponent(job)}`;
  /** @type {[ExecutionDetail | null, Element[]]} */
  const [run, log] = await Promise.all([
    ask(route).catch(absent),
    ask(`${route}/logs`).then(logParts, (error) => [empty(`Not available: ${explain(error)}.`)]),
  ]);
  const events = run?.storedEvents.map((event) => h("li", {}, event)) ?? [];
  return [
    heading(
      [
        ["CronJobs", "#/"],
        [`${cronjob.namespace}/${cronjob.name}`, `#/${pathOf(cronjob)}`],
      ],
      job,
      run && badge(run.status),
    ),
    run
      ? details(run)
      : h("p.notice.neutral", {}, "No run of this Job is recorded. One is, as soon as the Job has ended."),
    events.length > 0 && panel("Events", list(events, "")),
    panel("Log", log),
  ];
}

/** @param {ExecutionDetail} run */
function details(run) {
  return panel(
    "Run",
    fields({
      Started: exactly(run.startTime),
      Ended: exactly(run.completionTime),
      Took: duration(run.durationSeconds),
      "Exit code": run.exitCode,
      Reason: run.reason,
      "Retry of": run.retryOf,
    }),
    run.suggestedFix && h("div.outcome", {}, fix(run.suggestedFix)),
  );
}

/** @param {Logs} log */
function logParts({ logs, container, source, truncated }) {
  const origin =
    source === "live" ? `From the container ${container}` : "As it was stored when the Job ended";
  return [
    logs ? h("pre.log", { tabindex: 0 }, logs) : empty("It is empty."),
    h("p.foot.quiet", {}, origin, truncated ? "; only its end is shown." : "."),
  ];
}
