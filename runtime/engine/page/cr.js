// One CR: its state, its recent reconciles, and their explanation.

/** @import { Condition, Cr, Inquiry, KubeEvent, Operator, Overview } from "./types.js" */
import { ask } from "./api.js";
import { backlogPanel } from "./backlog.js";
import { h } from "./dom.js";
import { explanationParts } from "./explain.js";
import { absent } from "./http.js";
import { badge, empty, foldedList, heading, list, mention, message, panel, row } from "./parts.js";
import { reconcileList } from "./reconciles.js";
import { keyOf, toOperator } from "./route.js";
import { inBackground } from "./shell.js";
import { ago } from "./time.js";

/** The status fields of the runtime, which are shown elsewhere or mean nothing to people. */
const OWN_STATUS = ["conditions", "lastError", "observedGeneration", "observedEvents"];
const INQUIRY_LASTS_MS = 20000;
/** Events are recorded after their reconcile, so the explanation is requested again after this delay. */
const SECOND_LOOK_MS = 1000;

/** @type {ReturnType<typeof inBackground<Inquiry>>} */
const latestInquiry = inBackground();
let asked = { stamp: "", lasts: 0 };

/**
 * The latest inquiry about a CR. One costs a request to the API server, so it is made only when the CR has
 * moved or the last is old, and the rest of the view does not wait for it.
 * @param {string} operator
 * @param {Cr} cr
 */
function inquire(operator, cr) {
  const stamp = JSON.stringify([cr.uid, cr.generation, cr.status, cr.passes[0]?.number]);
  return latestInquiry(
    cr.uid,
    (age) => asked.stamp !== stamp || age > asked.lasts,
    () => {
      asked = { stamp, lasts: asked.stamp === stamp ? INQUIRY_LASTS_MS : SECOND_LOOK_MS };
      return ask("explain", { operator, cr: keyOf(cr) });
    },
  );
}

/** @param {Cr} cr */
function conditions({ status, error }) {
  /** @type {Condition[]} */
  const all = Array.isArray(status?.conditions) ? status.conditions.filter(Boolean) : [];
  const rows = all.map((one) => {
    // For any other type of condition, only its author knows whether true is good.
    const head = [
      badge(one.type === "Ready" ? one.status : "", one.status),
      h("strong", {}, one.type),
      h("span.quiet", {}, one.reason),
    ];
    return row(one.type, head, ago(one.lastTransitionTime), one.message !== error && message(one.message));
  });
  const fields = Object.entries(status ?? {})
    .filter(([key]) => !OWN_STATUS.includes(key))
    .flatMap(([key, value]) => [
      h("dt", {}, key),
      h("dd", {}, typeof value === "string" ? value : JSON.stringify(value)),
    ]);
  return panel(
    "Status",
    list(rows, "It has no conditions."),
    fields.length > 0 && h("dl.fields", {}, fields),
  );
}

/**
 * @param {Cr} cr
 * @param {Overview} overview
 */
function children(cr, overview) {
  const worstFirst = cr.children.toSorted(
    (a, b) => Number(a.state === "ready") - Number(b.state === "ready"),
  );
  const rows = worstFirst.map((child) =>
    row(
      `${child.kind} ${keyOf(child)}`,
      [badge(child.state), mention(child, overview)],
      null,
      message(child.message),
    ),
  );
  return panel("Children", list(rows, "It has no children."));
}

/**
 * @param {KubeEvent} event
 * @param {Overview} overview
 */
function eventRow(
  { uid, type, reason, message: text, count, time, regarding, subscription, causes },
  overview,
) {
  const head = [badge(type), h("strong", {}, reason), count > 1 && h("span.quiet", {}, `× ${count}`)];
  const source =
    subscription &&
    regarding &&
    h("p", {}, "From ", mention(regarding, overview), h("span.quiet", {}, ` as ${subscription}`));
  const after = (causes ?? []).map((cause) =>
    h("p.cause", {}, `After ${cause.reason} from `, mention(cause.regarding, overview)),
  );
  return row(`${subscription} ${uid}`, head, ago(time), source, message(text), after);
}

/**
 * @param {Overview} overview
 * @param {Operator} operator
 * @param {string} key
 */
export async function crView(overview, { name, kind }, key) {
  /** @type {[string, string][]} */
  const trail = [
    ["Operators", "#/"],
    [name, toOperator(name)],
  ];
  /** @type {Cr | null} */
  const cr = await ask("cr", { operator: name, cr: key }).catch(absent);
  if (!cr) {
    const why = overview.selector
      ? "It is gone, or belongs to another shard."
      : "It is gone, or is not among those that the operator watches.";
    return [heading(trail, key), h("p.notice.neutral", {}, `There is no such ${kind} here. ${why}`)];
  }
  const answer = inquire(name, cr);
  /** @type {(title: string, parts: (inquiry: Inquiry) => import("./dom.js").Content) => Element} */
  const inquired = (title, parts) =>
    panel(
      title,
      answer === null
        ? empty("Loading…")
        : answer instanceof Error
          ? empty(`This cannot be determined: ${answer.message}`)
          : parts(answer),
    );
  /** @type {(events: KubeEvent[], otherwise: string) => import("./dom.js").Content} */
  const events = (all, otherwise) =>
    foldedList(
      all.map((event) => eventRow(event, overview)),
      otherwise,
    );
  const facts = [kind, cr.namespace && `in ${cr.namespace}`, `at generation ${cr.generation}`]
    .filter(Boolean)
    .join(" ");
  return [
    heading(trail, cr.name, badge(cr.state), cr.deleting && badge("deleting"), h("span.quiet", {}, facts)),
    cr.error && h("p.notice.failing", {}, h("b", {}, "Failed ", ago(cr.failedAt), ": "), cr.error),
    h(
      "div.columns",
      {},
      h(
        "div.stack",
        {},
        conditions(cr),
        backlogPanel(cr),
        children(cr, overview),
        inquired("Events observed", ({ observed }) => events(observed, "None, or none that still exists.")),
        inquired("Events emitted", ({ emitted, emittedError }) =>
          events(emitted, emittedError ?? "None, or none that still exists."),
        ),
      ),
      panel("Recent passes", reconcileList(cr.passes, overview, true)),
    ),
    inquired("Explanation", explanationParts),
  ];
}
