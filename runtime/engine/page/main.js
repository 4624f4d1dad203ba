// The live page: which view an address names, and what is said about the process.

/** @import { Overview } from "./types.js" */
import { ask } from "./api.js";
import { crView } from "./cr.js";
import { byId, h } from "./dom.js";
import { operatorView } from "./operator.js";
import { overviewView } from "./overview.js";
import { heading } from "./parts.js";
import { currentRoute } from "./route.js";
import { start } from "./shell.js";

/** The view's width, less its own padding and that of the graph's panel. */
function roomForGraph() {
  const view = byId("view");
  const width = view.clientWidth - 2 * parseFloat(getComputedStyle(view).paddingLeft);
  return width - (innerWidth > 700 ? 34 : 18);
}

/** @param {Overview} overview */
function viewOf(overview) {
  const route = currentRoute();
  if (!route.operator) return overviewView(overview, roomForGraph());
  const operator = overview.operators.find(({ name }) => name === route.operator);
  if (!operator) {
    return [
      heading([["Operators", "#/"]], route.operator),
      h("p.notice.neutral", {}, "There is no such operator, or its endpoints are turned off."),
    ];
  }
  return route.cr ? crView(overview, operator, route.cr) : operatorView(overview, operator, route.filter);
}

/** @param {Overview} overview */
function notices({ isKonductor, election, reloadError, operators }) {
  const who = election?.leader
    ? `${election.leader} leads, by the Lease ${election.lease}`
    : "No other process is known to lead";
  const texts = [
    !isKonductor && `This process is a standby: it watches, and runs no passes. ${who}.`,
    election?.obstacle,
    reloadError && `The files have changed, and the old version still runs: ${reloadError}`,
    obstacles(operators),
  ];
  return texts.map((text) => text && h("p.notice.waiting", {}, text));
}

/**
 * One line for each obstacle, with the operators that it holds up.
 * @param {Overview["operators"]} operators
 */
function obstacles(operators) {
  const texts = new Set(operators.flatMap((operator) => operator.obstacles));
  /** @param {string} text */
  const affected = (text) => operators.filter((one) => one.obstacles.includes(text)).map(({ name }) => name);
  return [...texts].map((text) => `${affected(text).join(", ")}: ${text}`).join("\n");
}

/** @param {Overview} overview */
function summary(overview) {
  const { instance, version, selector, election, isKonductor, outage, isBehind } = overview;
  const facts = [
    election && (isKonductor ? "leader" : "standby"),
    selector && `shard ${selector}`,
    instance,
    `v${version}`,
  ];
  return {
    facts: facts.filter(Boolean).join(" · "),
    notices: notices(overview),
    outage: outage && `the runtime cannot reach the API server (${outage}), and shows what it last saw`,
    isBehind,
  };
}

start({ title: "Orkestra", pollMs: 1500, process: () => ask("overview"), summary, view: viewOf });
