// What is taken from the runtime's own page, which every program serves at /_page.

export * from "../_page/dom.js";
export * from "../_page/http.js";
export * from "../_page/parts.js";
export * from "../_page/shell.js";
export * from "../_page/time.js";
