// Calls the API. URLs are relative, so that the page works behind a proxy's prefix.

/** @typedef {Record<string, string | number | undefined>} Query */

// The runtime's own page looks for it under the same name.
const TOKEN = "orkestra-token";
const READ_DEADLINE_MS = 25000;

export class Refusal extends Error {
  /**
   * @param {number} status 0 if there was no answer
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @template T
 * @param {(storage: Storage) => T} use
 */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    // Storage is turned off, so a token lasts until the next reload.
    return null;
  }
}

let token = withStorage((storage) => storage.getItem(TOKEN));

export const hasToken = () => token !== null;

/** @param {string | null} value */
export function setToken(value) {
  token = value;
  withStorage((storage) => (value === null ? storage.removeItem(TOKEN) : storage.setItem(TOKEN, value)));
}

/**
 * Sends a request, and throws unless the reply is a success.
 * @param {string} route
 * @param {RequestInit} [options]
 */
export async function send(route, options) {
  /** @type {HeadersInit} */
  const headers = token === null ? {} : { authorization: `Bearer ${token}` };
  const response = await fetch(`api/v1/${route}`, { ...options, headers }).catch(() => null);
  if (response?.ok) return response;
  const error = (await response?.json().catch(() => null))?.error;
  const text =
    typeof error === "string" ? error : [error?.message, error?.details].filter(Boolean).join(": ");
  throw new Refusal(response?.status ?? 0, text || "CronJob Guardian does not answer");
}

/**
 * @template T
 * @param {string} route
 * @param {Query} [query]
 * @returns {Promise<T>}
 */
export async function ask(route, query = {}) {
  return (await send(route + search(query), { signal: AbortSignal.timeout(READ_DEADLINE_MS) })).json();
}

/**
 * A `catch` handler that turns a 404 into null, and rethrows anything else.
 * @param {unknown} error
 */
export function absent(error) {
  if (error instanceof Refusal && error.status === 404) return null;
  throw error;
}

/** @param {unknown} error */
export const explain = (error) => (error instanceof Error ? error.message : `${error}`);

/**
 * A query string of the values that are not empty.
 * @param {Query} query
 */
export function search(query) {
  const pairs = Object.entries(query).flatMap(([key, value]) => (value ? [[key, `${value}`]] : []));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}
