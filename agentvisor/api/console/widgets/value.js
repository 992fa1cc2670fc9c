// Any JSON value, laid out to be read. What is long or deep is one click away, never left out.

import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { asText, isScalar } from "../lib/json.js";
import { button, disclosure } from "./widgets.js";

const OPEN_LEVELS = 3;
const CHARACTERS = 1500;
const ITEMS = 25;

export function valueView(value, levels = OPEN_LEVELS) {
  if (typeof value === "string" && value) return textView(value);
  if (isScalar(value)) return h("code.literal", JSON.stringify(value));
  const entries = Object.entries(value);
  if (!entries.length) return h("code.literal", asText(value));
  const isList = Array.isArray(value);
  if (levels === 0) {
    return disclosure(count(entries.length, isList ? "item" : "field"), () => valueView(value));
  }
  const row = ([key, item]) => h("div", h("dt", key), h("dd", valueView(item, levels - 1)));
  return gradually(h(isList ? "dl.value.list" : "dl.value"), entries, row);
}

export function textView(text) {
  if (text.length <= CHARACTERS) return h("span.text", text);
  const showAll = () => node.replaceWith(h("span.text", text));
  const rest = button("link", `Show all ${number(text.length)} characters`, showAll);
  const node = h("span.text", text.slice(0, CHARACTERS), "… ", rest);
  return node;
}

/** Append the first items to `node`, and a button for each further batch. */
export function gradually(node, items, draw, batch = ITEMS) {
  node.append(...items.slice(0, batch).map(draw));
  if (items.length > batch) {
    const more = button("link", `Show more (${number(items.length - batch)} left)`, () => {
      more.remove();
      gradually(node, items.slice(batch), draw, batch * 2);
    });
    node.append(more);
  }
  return node;
}
