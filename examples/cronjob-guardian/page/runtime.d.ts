// Where the modules that runtime.js names are in the repository.

export * from "../../../runtime/engine/page/dom.js";
export * from "../../../runtime/engine/page/http.js";
export * from "../../../runtime/engine/page/parts.js";
export * from "../../../runtime/engine/page/shell.js";
export * from "../../../runtime/engine/page/time.js";
