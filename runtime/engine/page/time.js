// Shows times and durations. A program's own page uses this module too.

import { h } from "./dom.js";

/** @type {[number, string][]} */
const UNITS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
];
/** The header `Date` has whole seconds, and takes time to arrive. */
const SAME_CLOCK_MS = 3000;

let skew = 0;

/**
 * Times are counted by the server's clock, since the reader's may be wrong.
 * @param {string | null} date
 */
export function noteServerTime(date) {
  const difference = Date.parse(date ?? "") - Date.now();
  if (!Number.isNaN(difference)) skew = Math.abs(difference) > SAME_CLOCK_MS ? difference : 0;
}

export const now = () => new Date(Date.now() + skew).toISOString();

/**
 * @param {number} seconds
 * @param {number} [units] how many of its largest units to show
 */
export function duration(seconds, units = 1) {
  const largest = UNITS.findIndex(([size]) => seconds >= size);
  const parts = UNITS.slice(largest, largest + units).map(([size, unit], at, all) => {
    const count = Math.floor((at > 0 ? seconds % all[at - 1][0] : seconds) / size);
    return count > 0 && `${count} ${unit}`;
  });
  return parts.filter(Boolean).join(" ") || "0 s";
}

/** @param {string} time */
export const exactly = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

/**
 * The day and the time of day.
 * @param {string} time
 */
const briefly = (time) =>
  new Date(time).toLocaleString(undefined, {
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
  });

/** @param {string} time */
function relative(time) {
  const ahead = (Date.parse(time) - Date.parse(now())) / 1000;
  // Many things happened "2 d ago".
  if (Math.abs(ahead) >= 86400) return briefly(time);
  if (Math.abs(ahead) < 2) return "just now";
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

/**
 * How long ago, or how soon. It goes on counting while the page is not up to date.
 * @param {string | null | undefined} time
 */
export function ago(time) {
  if (!time || Number.isNaN(Date.parse(time))) return null;
  return h("time.relative", { datetime: time, title: exactly(time) }, relative(time));
}

/** @param {string} time */
export const dated = (time) => h("time", { datetime: time, title: exactly(time) }, briefly(time));

export function updateTimes() {
  for (const element of document.querySelectorAll("time.relative")) {
    const text = relative(element.getAttribute("datetime") ?? "");
    if (element.textContent !== text) element.textContent = text;
  }
}
