// Numbers, times and sizes in words.

import { el } from "./dom.js";

const SPANS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
];
const SIZES = [
  ["GB", 1e9],
  ["MB", 1e6],
  ["kB", 1e3],
];

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const clipped = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

export function bytes(size) {
  const [unit, scale] = SIZES.find(([, least]) => size >= least) ?? ["B", 1];
  return `${Number((size / scale).toPrecision(3))} ${unit}`;
}

export function duration(milliseconds) {
  const [unit, scale] = SPANS.find(([, least]) => milliseconds >= least * 1000) ?? ["ms", 0.001];
  return `${Math.floor(milliseconds / 1000 / scale)} ${unit}`;
}

/** An element that says how long ago, and keeps up. */
export function ago(moment) {
  return el("time", { datetime: moment, title: new Date(moment).toLocaleString() }, age(moment));
}

function age(moment) {
  const passed = Date.now() - new Date(moment);
  return passed < 60_000 ? "just now" : `${duration(passed)} ago`;
}

setInterval(() => {
  for (const node of document.querySelectorAll("time")) node.textContent = age(node.dateTime);
}, 20_000);
