// What is taken from the runtime's own page, which every program serves at /_page.

export { byId, h, show } from "../_page/dom.js";
export { counted, empty, heading, list, message, number, panel, row } from "../_page/parts.js";
