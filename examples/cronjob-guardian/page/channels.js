// The alert channels, and how their deliveries went.

/** @import { Channel, Paged } from "./types.js" */
import { askPage } from "./api.js";
import { action, badge, fields, when } from "./parts.js";
import { counted, h, heading, number, pager } from "./runtime.js";

const PER_PAGE = 20;

export async function channelsView() {
  /** @type {Paged<Channel>} */
  const { items, pagination } = await askPage("channels", {}, "page", PER_PAGE);
  return [
    heading([], "Channels", h("span.quiet", {}, counted(pagination.total, "AlertChannel"))),
    pagination.total === 0 &&
      h("p.notice.neutral", {}, "There is no AlertChannel, so alerts are sent nowhere."),
    h("div.columns", {}, items.map(card)),
    pager("page", pagination),
  ];
}

/** @param {Channel} channel */
function card({ name, type, ready, message, config, stats, lastTest }) {
  return h(
    "section.panel",
    { "data-key": name, "aria-label": name },
    h(
      "div.spread.card",
      {},
      h("h2", {}, name, " ", badge(ready ? "ready" : "not ready")),
      action(
        "Send a test",
        `channels/${encodeURIComponent(name)}/test`,
        `Send a test alert to ${name}? It may page someone.`,
      ),
    ),
    message && h("p.outcome.alarm", {}, message),
    fields({
      Type: type,
      To: config.to?.join(", "),
      Secret: config.secret && `${config.secret.namespace}/${config.secret.name}`,
      Sent: [
        number(stats.alertsSentTotal),
        ...(stats.lastAlertTime ? [", the last ", when(stats.lastAlertTime)] : []),
      ],
      Waiting: number(stats.waiting),
      "Failed attempts": [
        number(stats.alertsFailedTotal),
        ...(stats.lastFailedTime ? [", the last ", when(stats.lastFailedTime)] : []),
      ],
      "Last error": stats.lastFailedError,
      "Last test": lastTest && [
        badge(lastTest.result),
        " ",
        when(lastTest.time),
        lastTest.error && `: ${lastTest.error}`,
      ],
    }),
  );
}
