// Asks Guardian's API.

/** @import { Query } from "./runtime.js" */
/** @import { Paged } from "./types.js" */
import { address, getJson, withQuery } from "./runtime.js";

export const API = "api/v1/";
const DEADLINE_MS = 25000;

/**
 * @template T
 * @param {string} route
 * @param {Query} [query]
 * @returns {Promise<T>}
 */
export const ask = (route, query = {}) => getJson(API + route, query, DEADLINE_MS);

/**
 * Asks for the page whose number is under a key of the address. Past the end, it moves to the last page.
 * @template T
 * @param {string} route
 * @param {Query} query
 * @param {string} key
 * @param {number} limit
 * @returns {Promise<T>}
 */
export async function askPage(route, query, key, limit) {
  const [hash, asked] = [location.hash, Number(address().query.get(key))];
  const page = Number.isInteger(asked) && asked > 0 ? Math.min(asked, 1e6) : 0;
  /** @type {T & Paged<unknown>} */
  const answer = await ask(route, { ...query, limit, offset: page * limit });
  const last = Math.max(0, Math.ceil(answer.pagination.total / limit) - 1);
  if (page <= last) return answer;
  if (location.hash === hash) history.replaceState(null, "", withQuery({ [key]: last }));
  return ask(route, { ...query, limit, offset: last * limit });
}
