// Where the modules that runtime.js names are in the repository.

export { type Content, byId, h, show } from "../../../runtime/engine/page/dom.js";
export {
  counted,
  empty,
  heading,
  list,
  message,
  number,
  panel,
  row,
} from "../../../runtime/engine/page/parts.js";
