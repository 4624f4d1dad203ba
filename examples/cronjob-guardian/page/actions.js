// Handles the buttons. Each declares its action in attributes, because a view is redrawn at each refresh.

import { explain, send } from "./api.js";
import { byId, h, show } from "./runtime.js";

const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
const FILE_KEPT_MS = 60000;
const SUCCESS_SHOWN_MS = 20000;
/** The routes with a request in flight. @type {Set<string>} */
const underWay = new Set();
let fading = 0;

/**
 * @param {string} tone
 * @param {string} text
 */
function showMessage(tone, text) {
  show(byId("outcome"), h(`p.notice.${tone}`, {}, text));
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

/** @param {string} route */
async function post(route) {
  /** @type {{ success: boolean, message: string }} */
  const { success, message } = await (await send(route, { method: "POST" })).json();
  showMessage(success ? "ready" : "failing", `${message}.`);
}

/**
 * Downloads with `fetch`, because a plain link cannot send the token.
 * @param {string} route
 */
async function download(route) {
  const response = await send(route);
  const name = response.headers.get("content-disposition")?.match(/filename="(.*)"/)?.[1] ?? "export";
  const href = URL.createObjectURL(await response.blob());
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
    showMessage("failing", `${name} failed: ${explain(error)}.`),
  );
  underWay.delete(route);
}
