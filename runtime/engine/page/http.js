// Sends requests with the reader's token. A program's own page uses this module too.

import { noteServerTime } from "./time.js";

/** @typedef {Record<string, string | number | undefined>} Query */

const TOKEN = "orkestra-token";

export class Refusal extends Error {
  /**
   * @param {number} status 0 if there was no answer
   * @param {string} message
   * @param {boolean} [isOfToken] whether the runtime has refused the token, before any route was asked
   */
  constructor(status, message, isOfToken = false) {
    super(message);
    this.status = status;
    this.isOfToken = isOfToken;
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
 * Sends a request, and throws unless the reply is a success and can be read to its end.
 * @template T
 * @param {string} url relative, so that the page works behind a proxy's prefix
 * @param {RequestInit} options
 * @param {(response: Response) => Promise<T>} read
 */
export async function request(url, options, read) {
  /** @type {HeadersInit} */
  const headers = token === null ? {} : { authorization: `Bearer ${token}` };
  const silence = () => Promise.reject(new Refusal(0, "the program does not answer"));
  const response = await fetch(url, { ...options, headers }).catch(silence);
  noteServerTime(response.headers.get("date"));
  if (response.ok) return read(response).catch(silence);
  const { status } = response;
  const error = (await response.json().catch(() => null))?.error;
  if (typeof error === "string")
    throw new Refusal(status, error, status === 401 || (status === 403 && hasToken()));
  const text = [error?.message, error?.details].filter(Boolean).join(": ");
  throw new Refusal(status, text || `the answer has the status ${status}`);
}

/**
 * @template T
 * @param {string} url
 * @param {Query} query
 * @param {number} milliseconds how long to wait
 * @returns {Promise<T>}
 */
export const getJson = (url, query, milliseconds) =>
  request(url + search(query), { signal: AbortSignal.timeout(milliseconds) }, (reply) => reply.json());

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
