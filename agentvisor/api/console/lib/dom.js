// Building elements. A child that is not a node becomes text, so data can never become markup.

import { asText } from "./json.js";

// These would let an agent's text be shown in another order than it is stored in.
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;

/** `h("p.note.small", ...children)`. Null, undefined and false are left out. */
export const h = (spec, ...children) => el(spec, {}, ...children);

/** Like `h`, with attributes. A function among them listens for the event of that name. */
export function el(spec, attributes, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...nodesOf(children));
  return assign(node, attributes);
}

export function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  node.append(...children);
  return assign(node, attributes);
}

/** Replace a node's children. The focus stays with the element of the same `data-key`. */
export function fill(node, ...children) {
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  node.replaceChildren(...nodesOf(children));
  if (key) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  return node;
}

const drawnFrom = new WeakMap();

/** Draw only when the data is new, so that a poll disturbs no selection and closes nothing. */
export function redraw(node, data, draw) {
  const text = JSON.stringify(data);
  if (drawnFrom.get(node) !== text) fill(node, draw(data));
  drawnFrom.set(node, text);
}

function assign(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return node;
}

function nodesOf(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false)
    .map((child) => (child instanceof Node ? child : asText(child).replace(REORDERING, spell)));
}

const spell = (character) => `\\u${character.charCodeAt(0).toString(16)}`;
