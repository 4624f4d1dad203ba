// Lays a directed graph out in layers. Boxes take the even layers. An edge has a slot in each layer that it
// crosses, the first of them for its label, so nothing is drawn over anything else.

/** @typedef {{ width: number, height: number }} Size */
/** @typedef {Size & { from: number, to: number }} Edge with the size of its label */
/** @typedef {Size & { x: number, y: number }} Box */
/** @typedef {{ long: number, wide: number, along: number, across: number, before: Slot[], after: Slot[] }} Slot */

const LAYER_GAP = 36;
const SLOT_GAP = 18;
const SWEEPS = 4;

/**
 * The layer of each box. An edge that closes a circle does not count.
 * @param {number} count
 * @param {Edge[]} edges
 */
function rank(count, edges) {
  /** @type {number[]} */
  const order = [];
  const seen = new Set();
  /** @param {number} box */
  const visit = (box) => {
    if (seen.has(box)) return;
    seen.add(box);
    edges.filter(({ from }) => from === box).forEach(({ to }) => visit(to));
    order.unshift(box);
  };
  for (let box = 0; box < count; box += 1) visit(box);
  const ranks = order.map(() => 0);
  for (const box of order) {
    const sources = edges.filter(({ from, to }) => to === box && order.indexOf(from) < order.indexOf(box));
    ranks[box] = Math.max(0, ...sources.map(({ from }) => ranks[from] + 2));
  }
  return ranks;
}

/**
 * Puts a layer's slots as near to their neighbours as they get without touching.
 * @param {Slot[]} layer
 * @param {"before" | "after"} side
 */
function align(layer, side) {
  const wishes = new Map(
    layer.map((slot) => [slot, mean(slot[side].map(({ across }) => across)) ?? slot.across]),
  );
  /** @param {Slot} slot */
  const wish = (slot) => wishes.get(slot) ?? 0;
  layer.sort((a, b) => wish(a) - wish(b));
  let edge = -Infinity;
  for (const slot of layer) {
    slot.across = Math.max(wish(slot), edge + slot.wide / 2);
    edge = slot.across + slot.wide / 2 + SLOT_GAP;
  }
  const drift = mean(layer.map((slot) => slot.across - wish(slot))) ?? 0;
  for (const slot of layer) slot.across -= drift;
}

/** @param {number[]} values */
const mean = (values) => (values.length > 0 ? values.reduce((a, b) => a + b) / values.length : null);

/**
 * Gives every slot its centre, and returns the extent of the whole.
 * @param {Slot[][]} layers
 */
function place(layers) {
  for (let sweep = 0; sweep < SWEEPS; sweep += 1) {
    layers.forEach((layer) => align(layer, "before"));
    layers.toReversed().forEach((layer) => align(layer, "after"));
  }
  const slots = layers.flat();
  const least = Math.min(...slots.map(({ across, wide }) => across - wide / 2));
  let start = 0;
  for (const layer of layers) {
    const long = Math.max(...layer.map((slot) => slot.long));
    for (const slot of layer) Object.assign(slot, { along: start + long / 2, across: slot.across - least });
    start += long + LAYER_GAP;
  }
  return [start - LAYER_GAP, Math.max(...slots.map(({ across, wide }) => across + wide / 2))];
}

/**
 * @param {Size[]} sizes of the boxes; at least one
 * @param {Edge[]} edges
 * @param {boolean} downwards otherwise, from left to right
 * @returns {Size & { boxes: Box[], edges: { label: Box, path: string }[] }}
 */
export function layOut(sizes, edges, downwards) {
  /** Turns x and y into along and across, and back. @type {(a: number, b: number) => number[]} */
  const turn = (a, b) => (downwards ? [b, a] : [a, b]);
  /** @type {Slot[][]} */
  const layers = [];
  /** @type {(layer: number, size: Size) => Slot} */
  const add = (layer, { width, height }) => {
    const [long, wide] = turn(width, height);
    const slot = { long, wide, along: 0, across: 0, before: [], after: [] };
    (layers[layer] ??= []).push(slot);
    return slot;
  };
  const ranks = rank(sizes.length, edges);
  const boxes = sizes.map((size, at) => add(ranks[at], size));
  const chains = edges.map((edge) => {
    const [first, last] = [edge.from, edge.to].sort((a, b) => ranks[a] - ranks[b]);
    const chain = [boxes[first], add(ranks[first] + 1, edge)];
    for (let layer = ranks[first] + 2; layer < ranks[last]; layer += 1)
      chain.push(add(layer, { width: 0, height: 0 }));
    if (first !== last) chain.push(boxes[last]);
    chain.slice(1).forEach((slot, at) => {
      slot.before.push(chain[at]);
      chain[at].after.push(slot);
    });
    return chain;
  });
  const [long, wide] = place(layers);

  /** Where an edge meets a box: each has a port of its own. @type {(box: Slot, side: Slot[], slot: Slot) => number} */
  const port = (box, side, slot) => {
    const at = side.toSorted((a, b) => a.across - b.across).indexOf(slot);
    return box.across + (at - (side.length - 1) / 2) * Math.min(16, (box.wide - 24) / side.length);
  };
  /** @type {(chain: Slot[], edge: Edge) => string} */
  const trace = (chain, { from, to }) => {
    const [first, label] = chain;
    const start = [first.along + first.long / 2, port(first, first.after, label)];
    if (from === to) {
      const [out, back] = [-5, 5].map((shift) => [
        [start[0], start[1] + shift],
        [label.along - label.long / 2, label.across + shift],
      ]);
      return curve([...out, ...back.toReversed()], turn);
    }
    const [last, between] = [chain[chain.length - 1], chain.slice(1, -1)];
    const crossings = between.flatMap((slot) => {
      const reach = Math.max(
        ...layers.flatMap((layer) => (layer.includes(slot) ? layer.map(({ long }) => long / 2) : [])),
      );
      return [
        [slot.along - reach, slot.across],
        [slot.along + reach, slot.across],
      ];
    });
    const points = [
      start,
      ...crossings,
      [last.along - last.long / 2, port(last, last.before, between[between.length - 1])],
    ];
    return curve(ranks[from] < ranks[to] ? points : points.toReversed(), turn);
  };
  /** @param {Slot} slot */
  const box = ({ along, across, long, wide }) => {
    const [[x, y], [width, height]] = [turn(along - long / 2, across - wide / 2), turn(long, wide)];
    return { x, y, width, height };
  };
  const [width, height] = turn(long, wide);
  const drawn = chains.map((chain, at) => ({ label: box(chain[1]), path: trace(chain, edges[at]) }));
  return { width, height, boxes: boxes.map(box), edges: drawn };
}

/**
 * An SVG path that passes each point in the direction of the layers.
 * @param {number[][]} points along and across
 * @param {(a: number, b: number) => number[]} turn
 */
function curve(points, turn) {
  const step = points.slice(1).map(([along, across], at) => {
    const middle = (points[at][0] + along) / 2;
    return `C${turn(middle, points[at][1])} ${turn(middle, across)} ${turn(along, across)}`;
  });
  return `M${turn(points[0][0], points[0][1])} ${step.join(" ")}`;
}
