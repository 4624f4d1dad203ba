// The operators, what they make, and who wakes whom.

/** @import { Box } from "./layout.js" */
/** @import { Link, Operator, Overview } from "./types.js" */
import { h } from "./dom.js";
import { layOut } from "./layout.js";
import { badge, bar, counted, number, present, standing, toneOf, total } from "./parts.js";
import { toOperator } from "./route.js";

const MOST_KINDS = 6;
const FLOW_MS = 4000;
const LEAST_ZOOM = 0.7;
const NARROW = 700;
const OUTSIDE = { width: 110, height: 44 };
const VERBS = { events: "", cross: "reads ", watch: "watches ", child: "makes ", dependsOn: "starts first" };

/** For each link, its count and when that last rose. @type {Map<string, { heard: number, rose: number }>} */
const flows = new Map();

/**
 * @param {string} key
 * @param {number} heard
 */
function isFlowing(key, heard) {
  const last = flows.get(key) ?? { heard, rose: -Infinity };
  const rose = heard > last.heard ? performance.now() : last.rose;
  flows.set(key, { heard, rose });
  return performance.now() - rose < FLOW_MS;
}

/** @param {Box} box */
const at = ({ x, y, width, height }) => `left: ${x}px; top: ${y}px; width: ${width}px; height: ${height}px`;

/** @param {Operator} operator */
function kindsOf({ children }) {
  const shown = children.length > MOST_KINDS ? MOST_KINDS - 1 : MOST_KINDS;
  return [
    ...children.slice(0, shown),
    ...(children.length > shown ? [`${children.length - shown} more`] : []),
  ];
}

/**
 * @param {Operator} operator
 * @param {Overview} overview
 * @param {Box} [box]
 */
function card(operator, overview, box) {
  const { name, kind, counts, metrics } = operator;
  const [state, kinds] = [standing(operator, overview), kindsOf(operator)];
  const worst = present(counts).find((one) => one !== "ready");
  const note = worst ? `${number(counts[worst] ?? 0)} ${worst}` : total(counts) > 0 && "all ready";
  return h(
    `a.card.${toneOf(state)}`,
    { href: toOperator(name), "data-key": name, style: box && at(box) },
    h("span.line", {}, h("strong", { title: name }, name), badge(state)),
    h(
      "span.line.quiet",
      {},
      h("span", { title: kind }, kind),
      metrics.queueDepth > 0 && `${number(metrics.queueDepth)} queued`,
    ),
    bar(counts),
    h(
      "span.line",
      {},
      counted(total(counts), "CR"),
      h(worst === "failing" ? "b.alarm" : "span.quiet", {}, note),
    ),
    kinds.length > 0 &&
      h(
        "span.kinds",
        {},
        kinds.map((child) => h("span", { title: `Makes ${child}` }, child)),
      ),
  );
}

/** @param {Link} link */
const caption = ({ cause, label }) => `${VERBS[cause.type]}${label}`;

/**
 * @param {Overview} overview
 * @param {number[]} linked the operators that have a link; -1 for what is none of them
 * @param {number} room
 */
function drawing(overview, linked, room) {
  const { operators, links } = overview;
  const downwards = room < NARROW;
  const width = downwards ? Math.min(212, Math.max(140, Math.floor((room - 20) / 2))) : 212;
  const sizes = linked.map((index) => {
    const rows = index < 0 ? 0 : Math.ceil(kindsOf(operators[index]).length / 2);
    return index < 0 ? OUTSIDE : { width, height: 100 + (rows > 0 ? 14 + rows * 24 : 0) };
  });
  const edges = links.map((link) => ({
    from: linked.indexOf(link.from ?? -1),
    to: linked.indexOf(link.to),
    width: Math.min(downwards ? width : 220, 24 + caption(link).length * 7 + (link.heard === null ? 0 : 44)),
    height: 26,
  }));
  const layout = layOut(sizes, edges, downwards);
  const zoom = Math.min(1, Math.max(LEAST_ZOOM, room / layout.width));
  const drawn = links.map((link, index) => {
    const [from, to] = [link.from === null ? "outside" : operators[link.from].name, operators[link.to].name];
    const flow = isFlowing(`${index} ${from} ${to}`, link.heard ?? 0) ? "flowing" : "";
    const type = link.heard === null ? "other" : "events";
    const heard = link.heard === null ? "" : `, ${counted(link.heard, "Event")} since the start`;
    const words = `From ${from} to ${to}: ${caption(link)}${heard}`;
    const count = link.heard?.toLocaleString("en", { notation: "compact" });
    const { path, label } = layout.edges[index];
    return {
      line: h(`path.edge.${type}.${flow}`, { d: path, "marker-end": `url(#arrow-${type})` }),
      label: h(
        `span.label.${type}.${flow}`,
        { style: at(label), title: words, role: "img", "aria-label": words },
        h("span", {}, caption(link)),
        count && h("b", {}, count),
      ),
    };
  });
  const arrows = ["events", "other"].map((type) => {
    const frame = {
      viewBox: "0 0 8 8",
      refX: 7,
      refY: 4,
      markerWidth: 9,
      markerHeight: 9,
      markerUnits: "userSpaceOnUse",
    };
    return h(
      `marker.${type}`,
      { id: `arrow-${type}`, orient: "auto", ...frame },
      h("path", { d: "M0 0L8 4L0 8z" }),
    );
  });
  const boxes = linked.map((index, place) =>
    index < 0
      ? h("span.outside", { style: at(layout.boxes[place]) }, "outside")
      : card(operators[index], overview, layout.boxes[place]),
  );
  const canvas = h(
    "div.canvas",
    { style: `width: ${layout.width}px; height: ${layout.height}px; zoom: ${zoom}` },
    h(
      "svg",
      { "aria-hidden": "true" },
      h("defs", {}, arrows),
      drawn.map(({ line }) => line),
    ),
    boxes,
    drawn.map(({ label }) => label),
  );
  const isCut = layout.width * zoom > room + 1;
  return [h("div.scroller", {}, canvas), isCut && h("p.foot.quiet", {}, "The graph goes on to the side.")];
}

/**
 * @param {Overview} overview
 * @param {number} room the width that there is
 */
export function graph(overview, room) {
  const { operators, links } = overview;
  const linked = [...new Set(links.flatMap(({ from, to }) => [from ?? -1, to]))].sort((a, b) => a - b);
  const alone = operators.filter((_, index) => !linked.includes(index));
  const legend = [
    links.some(({ heard }) => heard !== null) && h("span.events", {}, "Events, and how many were received"),
    links.some(({ heard }) => heard === null) &&
      h("span.other", {}, "Reads, watches, children and start order"),
  ];
  return h(
    "section.panel.graph",
    { "aria-label": "Operators" },
    linked.length > 0 && drawing(overview, linked, room),
    alone.length > 0 &&
      h(
        "div.alone",
        { "data-key": "alone" },
        alone.map((operator) => card(operator, overview)),
      ),
    linked.length > 0 && h("p.legend", {}, legend),
  );
}
