// The active alerts, and the history of all.

/** @import { ActiveAlert, Paged, PastAlert } from "./types.js" */
import { ask } from "./api.js";
import { badge, choices, downloads, duration, fix, mention, pager, when } from "./parts.js";
import { chosen, paging } from "./route.js";
import { h, heading, list, message, number, panel, row } from "./runtime.js";

const PER_PAGE = 20;

export async function alertsView() {
  const severity = chosen("severity", ["critical", "warning"]);
  /** @type {[Paged<ActiveAlert>, Paged<PastAlert>]} */
  const [active, past] = await Promise.all([
    ask("alerts", { severity, ...paging("page", PER_PAGE) }),
    ask("alerts/history", { severity, ...paging("past", PER_PAGE) }),
  ]);
  return [
    h(
      "div.spread",
      {},
      heading([], "Alerts", h("span.quiet", {}, `${number(active.pagination.total)} active`)),
      choices("severity", [
        ["", "all"],
        ["critical", "critical"],
        ["warning", "warning"],
      ]),
    ),
    panel(
      "Active",
      list(
        active.items.map((alert) => activeRow(alert, true)),
        "No alert is active.",
      ),
      pager("page", active.pagination),
    ),
    panel(
      "History",
      h(
        "div.controls.spread",
        {},
        h("span.quiet", {}, `${number(past.pagination.total)} recorded`),
        downloads("alerts/history/export", { severity }),
      ),
      past.items.length > 0 && list(past.items.map(pastRow), ""),
      pager("past", past.pagination),
    ),
  ];
}

/**
 * @param {ActiveAlert} alert
 * @param {boolean} namesCronJob
 */
export function activeRow(alert, namesCronJob) {
  const head = [badge(alert.severity), h("b", {}, alert.type), namesCronJob && mention(alert.cronjob)];
  return row(alert.id, head, when(alert.since), message(alert.message), fix(alert.suggestedFix));
}

/** @param {PastAlert} alert */
function pastRow({ id, severity, type, cronjob, message: text, occurredAt, resolvedAt, channelsNotified }) {
  const end = resolvedAt
    ? `Resolved after ${duration((Date.parse(resolvedAt) - Date.parse(occurredAt)) / 1000)}`
    : "Still active";
  const sent = channelsNotified.length > 0 ? `sent to ${channelsNotified.join(", ")}` : "sent to no channel";
  const head = [badge(severity), h("b", {}, type), mention(cronjob), resolvedAt && badge("resolved")];
  return row(id, head, when(occurredAt), message(text), message(`${end} · ${sent}`));
}
