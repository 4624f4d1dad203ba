// What every page does around its views: it keeps the one that the address names up to date, says when it cannot,
// asks for a token, and keeps the reader's place. A program's own page uses this module too.

/** @import { Content } from "./dom.js" */
import { byId, h, show } from "./dom.js";
import { Refusal, explain, hasToken, search, setToken } from "./http.js";
import { ago, now, updateTimes } from "./time.js";

/**
 * What a page says about its process.
 * @typedef {object} Summary
 * @property {string} facts
 * @property {Content} [notices]
 * @property {string | false | null} [outage] why the process answers with what may be old
 * @property {boolean} [isBehind] whether a part of it may be old, as one of the notices says
 */

/**
 * @template T
 * @typedef {object} Page
 * @property {string} title
 * @property {number} pollMs
 * @property {() => Promise<T>} process asks about the process, before each view
 * @property {(process: T) => Summary} summary
 * @property {(process: T) => Content | Promise<Content>} view
 * @property {string[]} [pageKeys] the keys of the query that a search resets
 */

const TYPING_MS = 150;

const [view, signIn] = [byId("view"), byId("sign-in")];
const tokenInput = /** @type {HTMLInputElement} */ (byId("token"));
/** Where each view was left. @type {Map<string, number>} */
const scrolled = new Map();
/** @type {Page<any>} */
let page;
let timer = 0;
let latest = 0;
/** So that no answer to one token is shown to the next. */
let signIns = 0;
/** @type {string | null} */
let shownPath = null;
/** When what is shown was last known to be current. @type {string | null} */
let liveAt = null;
/** The list whose next or previous page is on its way. @type {Element | null} */
let turning = null;

export function address() {
  const [path = "", query] = location.hash.replace(/^#\/?/, "").split("?");
  return { path, query: new URLSearchParams(query) };
}

/**
 * The address of this view, with other values in its query.
 * @param {import("./http.js").Query} changes
 */
export function withQuery(changes) {
  const { path, query } = address();
  return `#/${path}${search({ ...Object.fromEntries(query), ...changes })}`;
}

/** @param {Content} content */
function present(content) {
  const { path } = address();
  const hasMoved = shownPath !== null && path !== shownPath;
  if (hasMoved) scrolled.set(shownPath ?? "", scrollY);
  show(view, h("div.stack", { "data-key": path }, content));
  const title = view.querySelector("h1");
  document.title = [title?.textContent, page.title].filter(Boolean).join(" · ");
  if (hasMoved) {
    title?.focus({ preventScroll: true });
    scrollTo(0, scrolled.get(path) ?? 0);
  } else if (turning) {
    turning.scrollIntoView();
    /** @type {HTMLElement | null} */ (turning.querySelector(":is(li, td) a"))?.focus({
      preventScroll: true,
    });
  }
  [shownPath, turning] = [path, null];
}

/**
 * @param {Summary | null} summary null if the process has not answered
 * @param {string | false | null | undefined} trouble why the view is not current
 */
function showState(summary, trouble) {
  if (!trouble) liveAt = now();
  const since = liveAt && [` since ${new Date(liveAt).toLocaleTimeString()} (`, ago(liveAt), ")"];
  const warning = h("p.notice.failing.pinned", {}, "Not up to date", since, `: ${trouble}. Trying again.`);
  const [tone, word] = !trouble
    ? summary?.isBehind
      ? ["waiting", "behind"]
      : ["ready", "live"]
    : ["failing", summary ? "stale" : "offline"];
  show(byId("notices"), trouble ? warning : summary?.notices);
  show(
    byId("process"),
    h("span.quiet.facts", {}, summary?.facts),
    h(`span.badge.${tone}`, {}, word),
    hasToken() && h("button", { id: "forget" }, "Forget token"),
  );
  view.classList.toggle("stale", Boolean(trouble));
}

/** @param {string | null} refusal */
function askForToken(refusal) {
  setToken(null);
  // Supersedes the requests that are under way.
  latest += 1;
  clearTimeout(timer);
  [liveAt, signIns] = [null, signIns + 1];
  for (const part of [view, byId("process"), ...document.querySelectorAll(".notices")]) show(part);
  [view.hidden, signIn.hidden] = [true, false];
  [byId("in-the-clear").hidden, byId("refusal").hidden] = [isSecureContext, !refusal];
  show(byId("refusal"), refusal);
  tokenInput.focus();
}

async function refresh() {
  const own = ++latest;
  /** @type {Summary | null} */
  let summary = null;
  try {
    const process = await page.process();
    if (own !== latest) return;
    [view.hidden, signIn.hidden, summary] = [false, true, page.summary(process)];
    // The view may be slow to fail, and must not look current meanwhile.
    if (summary.outage) showState(summary, summary.outage);
    const content = await page.view(process);
    if (own !== latest) return;
    present(content);
    showState(summary, summary.outage);
  } catch (error) {
    if (own !== latest) return;
    if (error instanceof Refusal && error.isOfToken)
      return askForToken(hasToken() ? `Refused: ${error.message}.` : null);
    // What is shown may stay after an error, but not under another address.
    if (address().path !== shownPath) present(null);
    showState(summary, summary?.outage || explain(error));
  }
  refreshIn(page.pollMs);
}

/** @param {number} milliseconds */
function refreshIn(milliseconds) {
  clearTimeout(timer);
  if (!document.hidden) timer = setTimeout(refresh, milliseconds);
}

/**
 * Refreshes soon, and drops the answers that are under way.
 * @param {number} [milliseconds]
 */
export function restart(milliseconds = TYPING_MS) {
  latest += 1;
  refreshIn(milliseconds);
}

/**
 * Makes a function that gives the last answer to a slow request at once, so that a view need not wait for it.
 * @template T
 * @returns {(about: string, isDue: (age: number) => boolean, load: () => Promise<T>) => T | Error | null} `isDue`
 *   says whether to ask again
 */
export function inBackground() {
  /** @type {{ key: string, at: number, isBusy: boolean, answer: T | Error | null } | null} */
  let last = null;
  return (about, isDue, load) => {
    const key = `${signIns} ${about}`;
    const own = last?.key === key ? last : (last = { key, at: 0, isBusy: false, answer: null });
    if (!own.isBusy && (isDue(performance.now() - own.at) || own.answer === null)) {
      own.isBusy = true;
      void load()
        .catch((error) => error)
        .then((answer) => {
          Object.assign(own, { answer, at: performance.now(), isBusy: false });
          if (last === own && signIn.hidden) refreshIn(0);
        });
    }
    return own.answer;
  };
}

/**
 * @template T
 * @param {Page<T>} given
 */
export function start(given) {
  page = given;
  history.scrollRestoration = "manual";
  addEventListener("hashchange", () => {
    // A redraw leaves alone what is being typed, so it would keep the search of the address before.
    const input = document.getElementById("search");
    if (input instanceof HTMLInputElement) input.value = address().query.get("search") ?? "";
    restart(0);
  });
  document.addEventListener("visibilitychange", () => refreshIn(0));
  view.addEventListener("input", ({ target }) => {
    if (!(target instanceof HTMLInputElement)) return;
    const firstPages = Object.fromEntries((page.pageKeys ?? ["page"]).map((key) => [key, 0]));
    history.replaceState(null, "", withQuery({ search: target.value, ...firstPages }));
    restart();
  });
  view.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.matches(".pager a:not([aria-disabled])"))
      turning = target.closest(".panel, .stack");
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
    restart(0);
  });
  setInterval(updateTimes, 1000);
  void refresh();
}
