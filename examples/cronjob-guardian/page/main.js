// Shows the view that the URL names, and refreshes it while the tab is visible.

/** @import { Content } from "./runtime.js" */
/** @import { Health } from "./types.js" */
import { press } from "./actions.js";
import { alertsView } from "./alerts.js";
import { Refusal, ask, explain, hasToken, setToken } from "./api.js";
import { channelsView } from "./channels.js";
import { cronJobView } from "./cronjob.js";
import { cronJobsView } from "./cronjobs.js";
import { badge } from "./parts.js";
import { currentRoute, withQuery } from "./route.js";
import { runView } from "./run.js";
import { byId, h, show } from "./runtime.js";

const POLL_MS = 3000;
const TYPING_MS = 150;
const SECTIONS = [
  ["cronjobs", "CronJobs", "#/"],
  ["alerts", "Alerts", "#/alerts"],
  ["channels", "Channels", "#/channels"],
  ["", "API", "swagger/"],
];

const [view, signIn, tokenInput] = [
  byId("view"),
  byId("sign-in"),
  /** @type {HTMLInputElement} */ (byId("token")),
];
/** The scroll position of each view. @type {Map<string, number>} */
const scrolled = new Map();
let timer = 0;
let latest = 0;
/** @type {string | null} */
let shownPath = null;

function currentView() {
  const { section, namespace, name, job } = currentRoute();
  if (section === "alerts") return alertsView();
  if (section === "channels") return channelsView();
  if (job) return runView({ namespace, name }, job);
  return name ? cronJobView({ namespace, name }) : cronJobsView();
}

/** @param {Health} health */
function aboutProcess({ leader, version }) {
  return [
    h("span.quiet.facts", {}, `${leader ? "leader" : "standby"} · v${version}`),
    badge("live"),
    hasToken() && h("button", { id: "forget" }, "Forget token"),
  ];
}

/** @param {Content} content */
function present(content) {
  const { path, section } = currentRoute();
  const hasMoved = shownPath !== null && path !== shownPath;
  if (hasMoved) scrolled.set(shownPath ?? "", scrollY);
  show(view, h("div.stack", { "data-key": path }, content));
  show(
    byId("sections"),
    SECTIONS.map(([key, name, href]) => h("a", { href, "aria-current": key === section && "page" }, name)),
  );
  const title = view.querySelector("h1");
  document.title = [title?.textContent, "CronJob Guardian"].filter(Boolean).join(" · ");
  if (hasMoved) {
    title?.focus({ preventScroll: true });
    scrollTo(0, scrolled.get(path) ?? 0);
  }
  shownPath = path;
}

/** @param {string | null} refusal */
function askForToken(refusal) {
  setToken(null);
  // Supersedes the requests that are under way.
  latest += 1;
  clearTimeout(timer);
  for (const id of ["view", "notices", "outcome", "process", "sections"]) show(byId(id));
  [view.hidden, signIn.hidden] = [true, false];
  [byId("in-the-clear").hidden, byId("refusal").hidden] = [isSecureContext, !refusal];
  show(byId("refusal"), refusal);
  tokenInput.focus();
}

async function refresh() {
  const own = ++latest;
  try {
    /** @type {Health} */
    const health = await ask("health");
    if (own !== latest) return;
    [view.hidden, signIn.hidden] = [false, true];
    const content = await currentView();
    if (own !== latest) return;
    present(content);
    show(byId("notices"));
    show(byId("process"), aboutProcess(health));
    view.classList.remove("stale");
  } catch (error) {
    if (own !== latest) return;
    if (error instanceof Refusal && (error.status === 401 || (error.status === 403 && hasToken()))) {
      return askForToken(hasToken() ? `Refused: ${error.message}.` : null);
    }
    // Stale content may stay after an error, but not once the URL has changed.
    if (currentRoute().path !== shownPath) present(null);
    show(byId("notices"), h("p.notice.failing", {}, `Not up to date: ${explain(error)}. Trying again.`));
    show(byId("process"), badge("offline"));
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
 * Refreshes after a change of URL, and discards the requests made for the old one.
 * @param {number} milliseconds
 */
function moveIn(milliseconds) {
  latest += 1;
  refreshIn(milliseconds);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", () => {
  show(byId("outcome"));
  moveIn(0);
});
document.addEventListener("visibilitychange", () => refreshIn(0));
view.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement)) return;
  history.replaceState(null, "", withQuery({ search: target.value, page: 0 }));
  moveIn(TYPING_MS);
});
view.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement) void press(target).then(() => moveIn(TYPING_MS));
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
