// Asks the runtime.

import { getJson } from "./http.js";

const DEADLINE_MS = 15000;

/**
 * @template T
 * @param {string} route
 * @param {import("./http.js").Query} [query]
 * @returns {Promise<T>}
 */
export const ask = (route, query = {}) => getJson(`katalog/_page/${route}`, query, DEADLINE_MS);
