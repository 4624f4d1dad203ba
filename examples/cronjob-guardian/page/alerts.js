// The active alerts, and the history of all.

/** @import { ActiveAlert, Alert, Paged, PastAlert } from "./types.js" */
import { askPage } from "./api.js";
import { badge, choices, downloads, fix, mention, when } from "./parts.js";
import { chosen, pathOf, searched } from "./route.js";
import { duration, h, heading, list, message, number, pager, panel, row, searchBox } from "./runtime.js";
import { alertName } from "./words.js";

const PER_PAGE = 20;

export async function alertsView() {
  const filter = { severity: chosen("severity", ["critical", "warning"]), search: searched() };
  const status = chosen("status", ["resolved", "active"]);
  /** @type {[Paged<ActiveAlert>, Paged<PastAlert>]} */
  const [active, past] = await Promise.all([
    askPage("alerts", filter, "page", PER_PAGE),
    askPage("alerts/history", { ...filter, status }, "past", PER_PAGE),
  ]);
  const isFiltered = filter.severity || filter.search;
  return [
    heading([], "Alerts", h("span.quiet", {}, `${number(active.pagination.total)} active`)),
    h(
      "div.panel",
      {},
      h(
        "div.controls",
        {},
        searchBox("Search by CronJob"),
        choices("severity", [
          ["", "all"],
          ["critical", "critical"],
          ["warning", "warning"],
        ]),
      ),
    ),
    panel(
      "Active",
      list(
        active.items.map((alert) => activeRow(alert, true)),
        isFiltered ? "No active alert matches." : "No alert is active.",
      ),
      pager("page", active.pagination),
    ),
    panel(
      "History",
      h(
        "div.controls.spread",
        {},
        choices("status", [
          ["", "all"],
          ["resolved", "resolved"],
          ["active", "still active"],
        ]),
        h("span.quiet", {}, `${number(past.pagination.total)} recorded`),
        downloads("alerts/history/export", { ...filter, status }),
      ),
      past.items.length > 0 && list(past.items.map(pastRow), ""),
      pager("past", past.pagination),
    ),
  ];
}

/**
 * An alert tells of its latest occurrence, so the time at the row's end is that one's.
 * @param {Alert} alert
 * @param {string} since
 * @param {import("./runtime.js").Content[]} names
 * @param {import("./runtime.js").Content[]} lines
 */
function alertRow(alert, since, names, ...lines) {
  const { id, severity, type, cronjob, jobName, lastOccurredAt } = alert;
  const hasRecurred = lastOccurredAt && Date.parse(lastOccurredAt) > Date.parse(since);
  const facts = [
    jobName && h("a", { href: `#/${pathOf(cronjob)}/${encodeURIComponent(jobName)}` }, "Open the run"),
    jobName && hasRecurred && " · ",
    hasRecurred && h("span", {}, "First raised ", when(since)),
  ];
  return row(
    id,
    [badge(severity), h("b", {}, alertName(type)), ...names.flat(2)],
    when(hasRecurred ? lastOccurredAt : since),
    message(alert.message),
    ...lines,
    facts.some(Boolean) && h("p.message", {}, facts),
  );
}

/**
 * @param {ActiveAlert} alert
 * @param {boolean} namesCronJob
 */
export const activeRow = (alert, namesCronJob) =>
  alertRow(alert, alert.since, [namesCronJob && mention(alert.cronjob)], fix(alert.suggestedFix));

/** @param {PastAlert} alert */
function pastRow(alert) {
  const { cronjob, occurredAt, resolvedAt, channelsNotified } = alert;
  const end = resolvedAt
    ? `Resolved after ${duration((Date.parse(resolvedAt) - Date.parse(occurredAt)) / 1000, 2)}`
    : "Still active";
  const sent = channelsNotified.length > 0 ? `sent to ${channelsNotified.join(", ")}` : "sent to no channel";
  return alertRow(
    alert,
    occurredAt,
    [mention(cronjob), resolvedAt && badge("resolved")],
    message(`${end} · ${sent}`),
  );
}
