// One Job, finished or not, with its log.

/** @import { ExecutionDetail, LiveJob, Logs, Ref } from "./types.js" */
import { ask } from "./api.js";
import { badge, fields, fix, took, when } from "./parts.js";
import { pathOf } from "./route.js";
import { absent, empty, exactly, h, heading, inBackground, list, panel } from "./runtime.js";
import { causeOf } from "./words.js";

const LOG_LASTS_MS = 2500;
/** The log of a Job that has ended no longer grows. */
const FINAL_LOG_LASTS_MS = 60000;

/** @type {ReturnType<typeof inBackground<Logs>>} */
const latestLog = inBackground();

/**
 * @param {Ref} cronjob
 * @param {string} name
 */
export async function runView(cronjob, name) {
  const [path, job] = [pathOf(cronjob), encodeURIComponent(name)];
  /** @type {[ExecutionDetail | null, LiveJob | null]} */
  const [stored, live] = await Promise.all([
    ask(`${path}/executions/${job}`).catch(absent),
    ask(`${path}/jobs/${job}`).catch(absent),
  ]);
  // A Job that is started by hand may have the name of an earlier one.
  const run = live?.running ? null : stored;
  const top = heading(
    [
      ["CronJobs", "#/"],
      [`${cronjob.namespace}/${cronjob.name}`, `#/${path}`],
    ],
    name,
    run ? badge(run.status) : live?.running && badge("running"),
  );
  if (!run && !live)
    return [
      top,
      h("p.notice.neutral", {}, "This CronJob has no Job of this name, and no run of one is recorded."),
    ];
  const log = latestLog(
    `${path} ${job} ${run?.id}`,
    (age) => age > (run ? FINAL_LOG_LASTS_MS : LOG_LASTS_MS),
    () => ask(`${path}/executions/${job}/logs`),
  );
  return [
    top,
    run ? details(run) : unrecorded(live?.running),
    run && events(run),
    panel("Log", logParts(log)),
  ];
}

/** @param {ExecutionDetail} run */
function details(run) {
  return panel(
    "Run",
    fields({
      Started: (run.durationSeconds > 0 || run.status === "failed") && exactly(run.startTime),
      Ended: exactly(run.completionTime),
      Took: took(run.durationSeconds),
      Cause: causeOf(run),
      Reason: run.reason && h("code", {}, run.reason),
      "Retry of": run.retryOf,
    }),
    run.suggestedFix && h("div.outcome", {}, fix(run.suggestedFix)),
  );
}

/** @param {LiveJob["running"] | undefined} job */
function unrecorded(job) {
  if (!job)
    return h("p.notice.neutral", {}, "The Job has ended. Its run is not recorded yet, or was deleted.");
  const pod = job.podName ? `${job.podName}, ${job.podPhase}` : "None is running.";
  return panel("Run", fields({ State: "It is still running.", Started: when(job.startTime), Pod: pod }));
}

/** @param {ExecutionDetail} run */
function events({ storedEvents, eventsWithheld }) {
  const rows = storedEvents.map((event) => h("li", {}, event));
  return (
    (eventsWithheld || rows.length > 0) &&
    panel("Events", list(rows, "You lack the right to list events in this namespace."))
  );
}

/** @param {Logs | Error | null} log */
function logParts(log) {
  if (log === null) return empty("Loading…");
  if (log instanceof Error) return empty(`Not available: ${log.message}.`);
  const { logs, container, source, truncated } = log;
  const origin =
    source === "live" ? `From the container ${container}` : "As it was stored when the Job ended";
  return [
    logs ? h("pre.log", { tabindex: 0 }, logs) : empty("It is empty."),
    h("p.foot.quiet", {}, origin, truncated ? "; only its end is shown." : "."),
  ];
}
