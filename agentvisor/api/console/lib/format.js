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

/** An element that says how long ago or how soon, and keeps up. */
export function when(moment) {
  return el("time", { datetime: moment, title: exactly(moment) }, distance(moment));
}

export const exactly = (moment) => new Date(moment).toLocaleString();

function distance(moment) {
  const passed = Date.now() - new Date(moment);
  if (passed < -2000) return `in ${left(-passed)}`; // a server's clock may be a little ahead
  return passed < 60_000 ? "just now" : `${duration(passed)} ago`;
}

/** In two units, since a deadline that is rounded down to days reads a day early. */
function left(milliseconds) {
  const [, scale] = SPANS.find(([, least]) => milliseconds >= least * 1000);
  const rest = milliseconds % (scale * 1000);
  const isExact = scale < 3600 || rest < 60_000;
  return isExact ? duration(milliseconds) : `${duration(milliseconds)} ${duration(rest)}`;
}

export const person = (name) => (name === "api-key" ? "the API key" : name);

setInterval(() => {
  for (const node of document.querySelectorAll("time")) node.textContent = distance(node.dateTime);
}, 5000);
