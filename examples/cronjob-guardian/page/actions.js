// Handles the buttons. Each declares its action in attributes, because a view is redrawn at each refresh.

import { API } from "./api.js";
import { Refusal, byId, explain, h, request, show } from "./runtime.js";

const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
const FILE_KEPT_MS = 60000;
const SUCCESS_SHOWN_MS = 20000;
const POST_DEADLINE_MS = 60000;
/** The routes with a request in flight. @type {Set<string>} */
const underWay = new Set();
let fading = 0;

/**
 * @param {string} tone
 * @param {string} text
 */
function showMessage(tone, text) {
  show(byId("outcome"), h(`p.notice.pinned.${tone}`, {}, text));
  clearTimeout(fading);
  if (tone === "ready") fading = setTimeout(() => show(byId("outcome")), SUCCESS_SHOWN_MS);
}

/**
 * @param {string} question
 * @param {string | null} answer
 * @returns {Promise<boolean>}
 */
function confirmed(question, answer) {
  show(byId("question"), question);
  show(byId("yes"), answer);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }),
  );
}

/**
 * Whether a request may have been carried out although it ended in this error.
 * @param {unknown} error
 */
const isUnclear = (error) => error instanceof Refusal && [0, 502, 504].includes(error.status);

/** @param {string} route */
async function post(route) {
  // With an id, a second try starts no second Job, and tells what became of the first.
  const body = route.endsWith("/trigger") ? JSON.stringify({ requestId: Date.now().toString(36) }) : null;
  /** @returns {Promise<{ success: boolean, message: string }>} */
  const send = () =>
    request(API + route, { method: "POST", body, signal: AbortSignal.timeout(POST_DEADLINE_MS) }, (reply) =>
      reply.json(),
    );
  const { success, message } = await send().catch((error) => {
    if (!body || !isUnclear(error)) throw error;
    return send().then(undefined, () => Promise.reject(error));
  });
  showMessage(success ? "ready" : "failing", `${message}.`);
}

/**
 * Downloads with `fetch`, because a plain link cannot send the token.
 * @param {string} route
 */
async function download(route) {
  const { headers, file } = await request(API + route, {}, async (reply) => ({
    headers: reply.headers,
    file: await reply.blob(),
  }));
  const name = headers.get("content-disposition")?.match(/filename="(.*)"/)?.[1] ?? "export";
  const href = URL.createObjectURL(file);
  /** @type {HTMLElement} */ (h("a", { href, download: name })).click();
  setTimeout(() => URL.revokeObjectURL(href), FILE_KEPT_MS);
  showMessage("ready", `Exported ${name}.`);
}

/** @param {HTMLButtonElement} button */
export async function press({
  dataset: { post: posted, download: downloaded, question },
  textContent: name,
}) {
  const route = posted ?? downloaded;
  if (!route || underWay.has(route) || (question && !(await confirmed(question, name)))) return;
  underWay.add(route);
  showMessage("neutral", `${name}…`);
  await (posted ? post : download)(route).catch((error) =>
    posted && isUnclear(error)
      ? showMessage(
          "waiting",
          `${name}: no answer came, so it may or may not have been done. Check before you repeat it.`,
        )
      : showMessage("failing", `${name} failed: ${explain(error)}.`),
  );
  underWay.delete(route);
}
