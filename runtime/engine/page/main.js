// Keeps the view that the address names up to date, for as long as someone can see it.

/** @import { Overview } from "./types.js" */
import { Refusal, ask, hasToken, setToken } from "./api.js";
import { crView } from "./cr.js";
import { byId, h, show } from "./dom.js";
import { operatorView } from "./operator.js";
import { overviewView } from "./overview.js";
import { badge, heading } from "./parts.js";
import { currentRoute, toOperator } from "./route.js";

const POLL_MS = 1500;
const TYPING_MS = 150;

const [view, signIn, tokenInput] = [
  byId("view"),
  byId("sign-in"),
  /** @type {HTMLInputElement} */ (byId("token")),
];
/** Where each view was left. @type {Map<string, number>} */
const scrolled = new Map();
let timer = 0;
let latest = 0;
/** @type {string | null} */
let shownPath = null;

/** The view's width, less its own padding and that of the graph's panel. */
function roomForGraph() {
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
  return route.cr
    ? crView(overview, operator, route.cr, () => refreshIn(0))
    : operatorView(overview, operator, route.filter);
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
    ...operators.flatMap(({ name, obstacles }) => obstacles.map((obstacle) => `${name}: ${obstacle}`)),
  ];
  return texts.map((text) => text && h("p.notice.waiting", {}, text));
}

/** @param {Overview} overview */
function aboutProcess({ instance, version, selector, election, isKonductor }) {
  const facts = [
    election && (isKonductor ? "leader" : "standby"),
    selector && `shard ${selector}`,
    instance,
    `v${version}`,
  ];
  return [
    h("span.quiet.facts", {}, facts.filter(Boolean).join(" · ")),
    badge("ready", "live"),
    hasToken() && h("button", { id: "forget" }, "Forget token"),
  ];
}

/** @param {import("./dom.js").Content} content */
function present(content) {
  const { path, operator, cr } = currentRoute();
  const isNew = path !== shownPath;
  if (isNew && shownPath !== null) scrolled.set(shownPath, scrollY);
  show(view, h("div.stack", { "data-key": path }, content));
  document.title = [cr, operator, "Orkestra"].filter(Boolean).join(" · ");
  if (isNew && shownPath !== null) {
    view.querySelector("h1")?.focus({ preventScroll: true });
    scrollTo(0, scrolled.get(path) ?? 0);
  }
  shownPath = path;
}

/** @param {string | null} refusal */
function askForToken(refusal) {
  setToken(null);
  // Supersedes the requests that are under way.
  latest += 1;
  for (const part of [view, byId("notices"), byId("process")]) show(part);
  [view.hidden, signIn.hidden, byId("in-the-clear").hidden, byId("refusal").hidden] = [
    true,
    false,
    isSecureContext,
    !refusal,
  ];
  show(byId("refusal"), refusal);
  tokenInput.focus();
}

async function refresh() {
  const own = ++latest;
  try {
    /** @type {Overview} */
    const overview = await ask("overview");
    if (own !== latest) return;
    [view.hidden, signIn.hidden] = [false, true];
    const content = await viewOf(overview);
    if (own !== latest) return;
    present(content);
    show(byId("notices"), notices(overview));
    show(byId("process"), aboutProcess(overview));
    view.classList.remove("stale");
  } catch (error) {
    if (own !== latest) return;
    const text = error instanceof Error ? error.message : `${error}`;
    if (error instanceof Refusal && (error.status === 401 || (error.status === 403 && hasToken()))) {
      return askForToken(hasToken() ? `Refused: ${text}.` : null);
    }
    show(byId("notices"), h("p.notice.failing", {}, `Not up to date: ${text}. Trying again.`));
    show(byId("process"), badge("failing", "offline"));
    view.classList.add("stale");
  }
  refreshIn(POLL_MS);
}

/** @param {number} milliseconds */
function refreshIn(milliseconds) {
  clearTimeout(timer);
  if (!document.hidden) timer = setTimeout(refresh, milliseconds);
}

/**
 * Drops what was asked for under the old address.
 * @param {number} milliseconds
 */
function moveIn(milliseconds) {
  latest += 1;
  refreshIn(milliseconds);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", () => moveIn(0));
document.addEventListener("visibilitychange", () => refreshIn(0));
view.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement)) return;
  const { operator, filter } = currentRoute();
  history.replaceState(null, "", toOperator(operator, { search: target.value, state: filter.state }));
  moveIn(TYPING_MS);
});
addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
});
byId("process").addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.id === "forget") askForToken(null);
});
byId("token-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const token = tokenInput.value.trim().replace(/^bearer\s+/i, "");
  tokenInput.value = "";
  if (!/^[!-~]+$/.test(token)) return askForToken("That is no token: one has only ASCII and no spaces.");
  setToken(token);
  moveIn(0);
});
void refresh();
