// Builds elements, and brings the page up to date in place. Strings only ever become text nodes.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Content */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

const DRAWN = new Set(["svg", "path", "defs", "marker"]);

/**
 * @param {string} name a tag and its classes, as in `span.badge.ready`
 * @param {Attributes} [attributes]
 * @param {Content[]} content
 */
export function h(name, attributes = {}, ...content) {
  const [tag = "div", ...classes] = name.split(".");
  const element = DRAWN.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== false && value !== null && value !== undefined)
      set(element, key, value === true ? "" : `${value}`);
  }
  element.classList.add(...classes.filter(Boolean));
  element.append(...nodes(content));
  return element;
}

/** @param {Content[]} content */
function nodes(content) {
  return content
    .flat(2)
    .filter((one) => one || one === 0)
    .map((one) => (one instanceof Node ? one : document.createTextNode(`${one}`)));
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {string} name
 * @param {string} value
 */
function set(element, name, value) {
  // The content security policy forbids the attribute.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/**
 * Updates an element to this content. Nodes that exist are reused, which keeps focus, selection and scrolling.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function show(parent, ...content) {
  const focused = document.activeElement;
  patchChildren(parent, nodes(content));
  // A row that moves loses the focus.
  if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/** @param {Node} node */
function identity(node) {
  return `${node.nodeName} ${node instanceof Element ? (node.getAttribute("data-key") ?? "") : ""}`;
}

/**
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function patchChildren(parent, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes)
    spare.set(identity(node), [...(spare.get(identity(node)) ?? []), node]);
  const kept = wanted.map((node) => {
    const old = spare.get(identity(node))?.shift();
    if (old) patch(old, node);
    return old ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  kept.forEach((node, at) => {
    // One row that moves down must not make all the others move, or the browser loses its anchor for scrolling.
    if (parent.childNodes[at + 1] === node) parent.childNodes[at].remove();
    if (parent.childNodes[at] !== node) parent.insertBefore(node, parent.childNodes[at] ?? null);
  });
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function patch(old, fresh) {
  if (!(old instanceof HTMLElement || old instanceof SVGElement) || !(fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // A busy list would push out the row that the keyboard is on.
  if (old.matches(".feed:has(:focus-visible)")) return;
  // Whether a section is unfolded is the reader's choice.
  const names = new Set(
    [...old.getAttributeNames(), ...fresh.getAttributeNames()].filter((name) => name !== "open"),
  );
  for (const name of names) {
    const value = fresh.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) set(old, name, value);
  }
  if (old instanceof HTMLInputElement && old !== document.activeElement) old.value = old.defaultValue;
  patchChildren(old, [...fresh.childNodes]);
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}
