// The durations of runs as bars, with the percentiles as lines.

/** @import { Execution, Metrics } from "./types.js" */
import { toneOf, took, when } from "./parts.js";
import { counted, duration, empty, exactly, h } from "./runtime.js";

/** The seconds between two lines of the grid. Beyond these, it is whole days. */
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const MOST_STEPS = 4;

/**
 * @param {Execution[]} runs the latest first
 * @param {Metrics} metrics
 * @param {string} path the CronJob's
 */
export function chart(runs, { p95DurationSeconds: p95 }, path) {
  if (runs.length === 0) return empty("No run is recorded yet.");
  const longest = Math.max(...runs.map((run) => run.durationSeconds));
  const highest = Math.max(1, longest, p95 ?? 0);
  const step =
    STEPS.find((step) => step * MOST_STEPS >= highest) ?? Math.ceil(highest / MOST_STEPS / 86400) * 86400;
  const steps = Math.ceil(highest / step);
  /** @param {number} seconds */
  const share = (seconds) => `${(100 * seconds) / (steps * step)}%`;
  const grid = Array.from({ length: steps + 1 }, (_, at) =>
    h("div.level", { style: `bottom: ${share(at * step)}` }, h("span", {}, duration(at * step, 2))),
  );
  // The table of runs has the same links, for the keyboard.
  const bars = runs.toReversed().map((run) =>
    h(`a.${toneOf(run.status)}`, {
      "data-key": run.id,
      href: `#/${path}/${run.jobName}`,
      tabindex: -1,
      title: `${run.jobName}: ${run.status} after ${took(run.durationSeconds)}, started ${exactly(run.startTime)}`,
      style: `height: ${share(run.durationSeconds)}`,
    }),
  );
  const failed = runs.filter((run) => run.status === "failed").length;
  const label = `The last ${counted(runs.length, "run")}: ${failed} failed, and the longest took ${took(longest)}`;
  return h(
    "figure.chart",
    {},
    h(
      "div.plot",
      { role: "img", "aria-label": label },
      grid,
      h("div.bars", {}, bars),
      p95 !== null && h("div.level.percentile", { style: `bottom: ${share(p95)}` }),
    ),
    h(
      "figcaption",
      {},
      when(runs.at(-1)?.startTime),
      h(
        "span.legend",
        {},
        h("span.ready", {}, "success"),
        h("span.failing", {}, "failed"),
        p95 !== null && h("span.percentile", {}, "P95"),
      ),
      when(runs[0].startTime),
    ),
  );
}
