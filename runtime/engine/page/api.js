// Asks the runtime. Addresses are relative, so that the page works behind a proxy's prefix.

const TOKEN = "orkestra-token";
const DEADLINE_MS = 15000;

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
 * @template T
 * @param {string} route
 * @param {Record<string, string | number | undefined>} [query]
 * @returns {Promise<T>}
 */
export async function ask(route, query = {}) {
  const response = await fetch(`katalog/_page/${route}${search(query)}`, {
    headers: token === null ? {} : { authorization: `Bearer ${token}` },
    signal: AbortSignal.timeout(DEADLINE_MS),
  }).catch(() => null);
  const body = await response?.json().catch(() => null);
  if (response?.ok && body) return body;
  throw new Refusal(response?.status ?? 0, body?.error ?? "the runtime does not answer");
}

/**
 * A query string of the values that are not empty.
 * @param {Record<string, string | number | undefined>} query
 */
export function search(query) {
  const pairs = Object.entries(query).flatMap(([key, value]) => (value ? [[key, `${value}`]] : []));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}
